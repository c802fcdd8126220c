find_package(Boost 1.81 CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)

bpte_component(transport)
target_compile_definitions(bpte_transport PRIVATE BPTE_VERSION="${PROJECT_VERSION}")
target_link_libraries(bpte_transport PUBLIC bpte_bundled PRIVATE Boost::headers OpenSSL::SSL)
