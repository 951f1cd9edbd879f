# One non-recursive build. Each folder's sources.am adds its files to the targets declared here.
ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) $(CJSON_CFLAGS) $(HWLOC_CFLAGS) $(XXHASH_CFLAGS) \
	$(ZLIB_CFLAGS) $(ZSTD_CFLAGS)
# Contraction is off so that only explicit FMAs fuse, and results do not depend on the optimizer.
AM_CFLAGS = -std=c11 -pthread -ffp-contract=off -fno-math-errno -fvisibility=hidden \
	-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla $(WERROR)

# libcore is the whole library with its internal symbols, which the tests reach.
noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES =
libcore_la_LIBADD = $(CJSON_LIBS) $(HWLOC_LIBS) $(XXHASH_LIBS) $(FARMHASH_LIBS) $(ZLIB_LIBS) $(ZSTD_LIBS) -lm

# The number in the shared library's name.
ABI = 0
lib_LTLIBRARIES = libweft.la
libweft_la_SOURCES =
libweft_la_LIBADD = libcore.la
libweft_la_LDFLAGS = -version-info $(ABI):0:0 -no-undefined

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
TESTS =
EXTRA_DIST =

include base/sources.am
include graph/sources.am
include io/sources.am
include backends/sources.am
include runtime/sources.am
include ops/sources.am
include api/sources.am
include cli/sources.am
include samples/sources.am
include bench/sources.am
include tests/sources.am
