AC_PREREQ([2.69])
AC_INIT([weft], [0.1.0])
AC_CONFIG_SRCDIR([api/weft.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CANONICAL_HOST
AM_INIT_AUTOMAKE([foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

m4_include([backends/cuda/find.m4])
m4_include([backends/mpi/find.m4])

AC_PROG_CC
AM_PROG_AR
LT_INIT([pic-only])
AC_CHECK_TOOL([OBJCOPY], [objcopy], [objcopy])

AC_SEARCH_LIBS([dlopen], [dl])

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: install the package pkg-config])])
PKG_PROG_PKG_CONFIG

dnl WEFT_REQUIRE(PREFIX, pkg-config module, Debian package): notes the package if it is missing.
missing=
AC_DEFUN([WEFT_REQUIRE], [PKG_CHECK_MODULES([$1], [$2], [], [missing="$missing $3"])])

AC_ARG_WITH([jemalloc],
  [AS_HELP_STRING([--without-jemalloc], [link the command to libc's malloc, as sanitizers need])])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])

WEFT_REQUIRE([CJSON], [libcjson], [libcjson-dev])
WEFT_REQUIRE([HWLOC], [hwloc >= 2.1], [libhwloc-dev])
WEFT_REQUIRE([XXHASH], [libxxhash >= 0.8], [libxxhash-dev])
WEFT_REQUIRE([ZLIB], [zlib], [zlib1g-dev])
WEFT_REQUIRE([ZSTD], [libzstd >= 1.4], [libzstd-dev])
dnl FarmHash has no pkg-config file. The symbol is the one that base/hash.h names.
AC_CHECK_LIB([farmhash], [_ZN4util13Fingerprint64EPKcm], [AC_SUBST([FARMHASH_LIBS], [-lfarmhash])],
  [missing="$missing libfarmhash-dev"])
WEFT_REQUIRE([CUNIT], [cunit], [libcunit1-dev])
AS_IF([test "$with_jemalloc" != no], [WEFT_REQUIRE([JEMALLOC], [jemalloc], [libjemalloc-dev])])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([missing packages (as Debian and Ubuntu name them):$missing])])

WEFT_CUDA
WEFT_MPI

AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([SHARED_LIBRARY], [test "$enable_shared" = yes])
AM_CONDITIONAL([STATIC_LIBRARY], [test "$enable_static" = yes])
AM_CONDITIONAL([CAN_RUN], [test "$cross_compiling" != yes])

AC_CONFIG_FILES([Makefile weft.pc])
AC_OUTPUT
