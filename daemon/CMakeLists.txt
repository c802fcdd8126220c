bpte_component(daemon executorch)
target_link_libraries(bpte_daemon PUBLIC bpte_transport bpte_config)

add_subdirectory(executorch)
