find_package(doctest REQUIRED)
find_library(RAPIDCHECK rapidcheck REQUIRED)

add_library(bpte_test_main OBJECT main.cpp)
target_link_libraries(bpte_test_main PUBLIC doctest::doctest "${RAPIDCHECK}")

# One program for each folder's tests. RC_PARAMS seeds the property tests.
foreach(folder runtime bundled transport config daemon host)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    continue()
  endif()
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE bpte_${folder} bpte_test_main)
  target_compile_options(${folder}_tests PRIVATE -O0)
  add_test(NAME ${folder} COMMAND ${folder}_tests WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(${folder} PROPERTIES TIMEOUT 600
    ENVIRONMENT "RC_PARAMS=seed=1;BPTE_BINARY=${PROJECT_BINARY_DIR}/bpte")
endforeach()
