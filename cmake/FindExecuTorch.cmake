# Finds the stock runtime under ExecuTorch_ROOT: the `executorch` folder of the PyPI package, or an install prefix of
# a shared build. Defines ExecuTorch::ExecuTorch, which links the libraries in ExecuTorch_COMPONENTS that are there.
set(ExecuTorch_COMPONENTS
    executorch_kernels_optimized executorch_kernels_quantized executorch_backend_xnnpack executorch_threadpool
    CACHE STRING "The stock runtime's libraries that register kernels and backends")

find_path(ExecuTorch_INCLUDE_DIR executorch/runtime/executor/method.h)
find_library(ExecuTorch_LIBRARY executorch)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(ExecuTorch REQUIRED_VARS ExecuTorch_LIBRARY ExecuTorch_INCLUDE_DIR)

if(ExecuTorch_FOUND AND NOT TARGET ExecuTorch::ExecuTorch)
  cmake_path(GET ExecuTorch_LIBRARY PARENT_PATH ExecuTorch_LIBRARY_DIR)
  list(TRANSFORM ExecuTorch_COMPONENTS REPLACE ".+" "${ExecuTorch_LIBRARY_DIR}/lib\\0.so" OUTPUT_VARIABLE patterns)
  file(GLOB components ${patterns})
  add_library(ExecuTorch::ExecuTorch INTERFACE IMPORTED)
  target_include_directories(ExecuTorch::ExecuTorch INTERFACE
    "${ExecuTorch_INCLUDE_DIR}" "${ExecuTorch_INCLUDE_DIR}/executorch/runtime/core/portable_type/c10")
  target_compile_definitions(ExecuTorch::ExecuTorch INTERFACE C10_USING_CUSTOM_GENERATED_MACROS ET_EVENT_TRACER_ENABLED)
  # The components register themselves and nothing calls them. Our own XNNPACK and thread pool must stay hidden, or
  # the stock libraries would bind to them.
  target_link_options(ExecuTorch::ExecuTorch INTERFACE -Wl,--no-as-needed -Wl,--exclude-libs,ALL)
  target_link_libraries(ExecuTorch::ExecuTorch INTERFACE "${ExecuTorch_LIBRARY}" ${components})
endif()
