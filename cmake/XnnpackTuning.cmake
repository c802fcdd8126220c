# Read by XNNPACK's own build, through scripts/build-xnnpack.
# GCC spills one sum of the f32 AVX2 matrix kernels to the stack, which halves their speed. Scheduling with register
# pressure in view prevents that; it makes the integer kernels worse, so they do without.
if(CMAKE_C_COMPILER_ID STREQUAL GNU)
  file(GLOB kernels "${PROJECT_SOURCE_DIR}/src/f32-*gemm/gen/*-fma3-*.c")
  set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "-fschedule-insns;-fsched-pressure")
endif()
