dnl WEFT_MPI: looks for Open MPI, and sets the conditional MPI if the module can be built.
AC_DEFUN([WEFT_MPI], [
AC_ARG_WITH([mpi], [AS_HELP_STRING([--without-mpi],
  [leave out the MPI module @<:@built if Open MPI is found@:>@])], [], [with_mpi=check])

mpi_lack=
AS_CASE([$with_mpi,$cross_compiling],
  [no,*], [mpi_lack='it was turned off'],
  [check,yes], [mpi_lack='this is a cross build'],
  [PKG_CHECK_MODULES([MPI], [ompi-c >= 4], [],
    [mpi_lack='Open MPI 4 or later was not found (libopenmpi-dev on Debian and Ubuntu)'])])
AC_MSG_CHECKING([whether to build the MPI module])
AC_MSG_RESULT([${mpi_lack:+no: }${mpi_lack:-yes}])
AS_IF([test -n "$mpi_lack" && test "$with_mpi" != no && test "$with_mpi" != check],
  [AC_MSG_ERROR([cannot build the MPI module: $mpi_lack])])
AM_CONDITIONAL([MPI], [test -z "$mpi_lack"])
])
