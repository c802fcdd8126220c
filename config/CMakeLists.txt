find_package(tomlplusplus REQUIRED)

bpte_component(config)
target_link_libraries(bpte_config PRIVATE tomlplusplus::tomlplusplus)
