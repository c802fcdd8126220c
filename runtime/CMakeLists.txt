find_package(XNNPACK REQUIRED)
find_package(hwy REQUIRED)

bpte_component(runtime)
target_link_libraries(bpte_runtime PUBLIC XNNPACK::XNNPACK hwy::hwy)
