dnl WEFT_CUDA: looks for the CUDA toolkit, and sets the conditional CUDA if the module can be built.
AC_DEFUN([WEFT_CUDA], [
AC_ARG_WITH([cuda], [AS_HELP_STRING([--with-cuda@<:@=DIR@:>@],
  [build the CUDA module, with the toolkit in DIR @<:@if nvcc is found@:>@])], [], [with_cuda=check])
AC_ARG_WITH([cuda-archs], [AS_HELP_STRING([--with-cuda-archs=LIST],
  [compile for these GPUs; compute_N is PTX, for any from N on @<:@sm_80,sm_90,compute_90@:>@])],
  [], [with_cuda_archs=sm_80,sm_90,compute_90])
AC_ARG_VAR([NVCC], [CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [CUDA compiler flags @<:@-O2@:>@])
AC_ARG_VAR([CXX], [C++ compiler, for the tests' stand-in for CUDA @<:@g++@:>@])
: "${NVCCFLAGS=-O2}" "${CXX=g++}"

cuda_lack=
AS_CASE([$with_cuda,$cross_compiling],
  [no,*], [cuda_lack='it was turned off'],
  [check,yes], [cuda_lack='this is a cross build'],
  [check,* | yes,*], [AC_PATH_PROG([NVCC], [nvcc], [], [$PATH$PATH_SEPARATOR/usr/local/cuda/bin])],
  [NVCC=$with_cuda/bin/nvcc])
AS_IF([test -z "$cuda_lack"], [WEFT_CUDA_TOOLKIT])
AC_MSG_CHECKING([whether to build the CUDA module])
AC_MSG_RESULT([${cuda_lack:+no: }${cuda_lack:-yes}])
AS_IF([test -n "$cuda_lack" && test "$with_cuda" != no && test "$with_cuda" != check],
  [AC_MSG_ERROR([cannot build the CUDA module: $cuda_lack])])

CUDA_ARCH_FLAGS=
for arch in $(echo "$with_cuda_archs" | tr , ' '); do
  AS_CASE([$arch], [sm_@<:@0-9@:>@* | compute_@<:@0-9@:>@*], [],
    [AC_MSG_ERROR([--with-cuda-archs takes names like sm_90 and compute_90, not $arch])])
  CUDA_ARCH_FLAGS="$CUDA_ARCH_FLAGS -gencode arch=compute_${arch@%:@*_},code=$arch"
done
AC_SUBST([CUDA_ARCH_FLAGS])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_LIBS])
AM_CONDITIONAL([CUDA], [test -z "$cuda_lack"])
])

dnl Finds the headers and libraries that go with NVCC, or says in cuda_lack what is wrong.
AC_DEFUN([WEFT_CUDA_TOOLKIT], [
AS_IF([test -z "$NVCC"], [cuda_lack='nvcc was not found'],
  [! $NVCC $NVCCFLAGS -E -x cu /dev/null >/dev/null 2>&AS_MESSAGE_LOG_FD],
  [cuda_lack="$NVCC does not work (see config.log)"], [
  cuda_root=$(dirname "$(dirname "$(readlink -f "$(command -v "${NVCC@%:@@%:@* }")")")")
  CUDA_LIBS='-lcublas -lcudart_static -lstdc++ -ldl -lrt -lm'
  for folder in "$cuda_root" "$cuda_root/targets/$host_cpu-linux"; do
    test "$folder" != /usr && test -f "$folder/include/cuda_runtime_api.h" || continue
    CUDA_CPPFLAGS="-isystem $folder/include"
    test -d "$folder/lib64" && folder=$folder/lib64 || folder=$folder/lib
    CUDA_LIBS="-L$folder -Wl,-rpath,$folder $CUDA_LIBS"
    break
  done
  saved_CPPFLAGS=$CPPFLAGS saved_LIBS=$LIBS
  CPPFLAGS="$CPPFLAGS $CUDA_CPPFLAGS" LIBS="$CUDA_LIBS -pthread $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#if CUDART_VERSION < 12000
#error too old
#endif]], [[return cudaGetLastError() + cublasDestroy(0);]])], [],
    [cuda_lack="$cuda_root lacks the runtime or cuBLAS of CUDA 12 or later (see config.log)"])
  CPPFLAGS=$saved_CPPFLAGS LIBS=$saved_LIBS])
])
