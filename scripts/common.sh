# shellcheck shell=bash
# What the scripts share. Sourcing this moves to the project's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# need TEST PACKAGE...: notes the packages as missing unless the command TEST succeeds.
missing=()
need() {
    eval "$1" >/dev/null 2>&1 || missing+=("${@:2}")
}

need_libraries() {
    need 'command -v pkg-config' pkg-config
    need 'pkg-config libcjson' libcjson-dev
    need 'pkg-config hwloc' libhwloc-dev
    need 'pkg-config libxxhash' libxxhash-dev
    need 'pkg-config zlib' zlib1g-dev
    need 'pkg-config libzstd' libzstd-dev
    need 'cc -print-file-name=libfarmhash.so | grep /' libfarmhash-dev
    need 'pkg-config cunit' libcunit1-dev
    need 'pkg-config jemalloc' libjemalloc-dev
}

need_simde() {
    need "echo '#include <simde/x86/avx512.h>' | ${CC:-gcc} -E -" libsimde-dev
}

need_build_tools() {
    need "echo '#include <stdio.h>' | ${CC:-gcc} -E -" gcc libc6-dev
    need 'command -v make' make
    need 'command -v autoreconf' autoconf
    need 'command -v automake' automake
    need 'command -v libtoolize' libtool
    need_libraries
}

install_missing() {
    ((${#missing[@]})) || return 0
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    if ! command -v apt-get >/dev/null || ! command -v "${as_root[0]}" >/dev/null; then
        echo "Install these packages (as Debian and Ubuntu name them): ${missing[*]}" >&2
        return 1
    fi
    echo "Installing ${missing[*]}" >&2
    # One broken source fails the update, but seldom matters to these packages.
    "${as_root[@]}" apt-get -qq update >&2 || echo "Going on with the old package lists" >&2
    "${as_root[@]}" apt-get -qq -y --no-install-recommends -o DPkg::Lock::Timeout=120 \
        install "${missing[@]}" >&2
    missing=()
}

# Once these exist, make itself keeps them up to date.
generate_configure() {
    [[ ! -f configure || ! -f Makefile.in || ! -f build-aux/ltmain.sh ]] || return 0
    echo "Generating configure" >&2
    local log
    log=$(autoreconf --install 2>&1) || { echo "$log" >&2 && return 1; }
}

# Lists the project's files whose names match any of the patterns, with or without git.
project_files() {
    local pattern
    for pattern; do
        find . \( -path './build*' -o -path ./.git -o -path ./shared \) -prune \
            -o -type f -name "$pattern" -printf '%P\n'
    done | sort
}
