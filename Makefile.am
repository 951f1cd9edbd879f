# One non-recursive build. Each folder's sources.am adds its files to the targets declared here.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) $(CJSON_CFLAGS) $(HWLOC_CFLAGS) $(XXHASH_CFLAGS) \
	$(ZLIB_CFLAGS) $(ZSTD_CFLAGS) $(JEMALLOC_CFLAGS)
# Contraction is off so that only explicit FMAs fuse, and results do not depend on the optimizer.
AM_CFLAGS = -std=c11 -pthread -ffp-contract=off -fno-math-errno -fvisibility=hidden \
	-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)

# libcore is the whole library with its internal symbols, which the tests reach.
noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES =
nodist_libcore_la_SOURCES =
libcore_la_LIBADD = $(CJSON_LIBS) $(HWLOC_LIBS) $(XXHASH_LIBS) $(FARMHASH_LIBS) $(ZLIB_LIBS) $(ZSTD_LIBS) -lm

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
TESTS =
EXTRA_DIST = README.md docs scripts .clang-format .clang-tidy mypy.ini ruff.toml

# Whole folders are distributed, and tests may have left caches and logs in them.
dist-hook:
	find '$(distdir)' \( -name __pycache__ -o -name run.log -o -name run.trs \) -prune \
		-exec rm -rf {} +

include install.am
include base/sources.am
include graph/sources.am
include io/sources.am
include backends/sources.am
include report/sources.am
include runtime/sources.am
include ops/sources.am
include api/sources.am
include cli/sources.am
include samples/sources.am
include bench/sources.am
include tests/sources.am
