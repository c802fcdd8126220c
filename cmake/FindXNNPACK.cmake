# Finds XNNPACK with its pthreadpool and cpuinfo, under XNNPACK_ROOT or on the system. Defines XNNPACK::XNNPACK.
find_path(XNNPACK_INCLUDE_DIR xnnpack.h)
find_library(XNNPACK_LIBRARY XNNPACK)
find_library(XNNPACK_PTHREADPOOL_LIBRARY pthreadpool)
find_library(XNNPACK_CPUINFO_LIBRARY cpuinfo)

if(XNNPACK_INCLUDE_DIR)
  file(STRINGS "${XNNPACK_INCLUDE_DIR}/xnnpack.h" XNNPACK_IS_RECENT REGEX "xnn_define_unary\\(")
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(XNNPACK
  REQUIRED_VARS XNNPACK_LIBRARY XNNPACK_PTHREADPOOL_LIBRARY XNNPACK_CPUINFO_LIBRARY XNNPACK_IS_RECENT
  REASON_FAILURE_MESSAGE "XNNPACK of 2024-11-08 or later is needed: run scripts/build, or set XNNPACK_ROOT.")

if(XNNPACK_FOUND AND NOT TARGET XNNPACK::XNNPACK)
  # A static build keeps its micro-kernels in a second archive.
  cmake_path(GET XNNPACK_LIBRARY PARENT_PATH folder)
  file(GLOB microkernels "${folder}/lib*microkernels-prod.a")
  add_library(XNNPACK::XNNPACK INTERFACE IMPORTED)
  target_include_directories(XNNPACK::XNNPACK INTERFACE "${XNNPACK_INCLUDE_DIR}")
  target_link_libraries(XNNPACK::XNNPACK INTERFACE
    "${XNNPACK_LIBRARY}" ${microkernels} "${XNNPACK_PTHREADPOOL_LIBRARY}" "${XNNPACK_CPUINFO_LIBRARY}")
endif()
