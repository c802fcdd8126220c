find_package(hwy REQUIRED)

bpte_component(bundled)
target_link_libraries(bpte_bundled PUBLIC bpte_runtime PRIVATE hwy::hwy)
