# Compiles the shaders into the binary, and finds the headers through which the loader is opened at run time.
find_program(GLSLC glslc REQUIRED)
find_path(VOLK_INCLUDE_DIR volk.h REQUIRED)
target_include_directories(bpte_runtime SYSTEM PUBLIC "${VOLK_INCLUDE_DIR}")
target_link_libraries(bpte_runtime PUBLIC ${CMAKE_DL_LIBS})

# shaders/SOURCE.comp, with more glslc options, becomes the list of words "NAME.spv.inc".
function(bpte_shader name source)
  set(folder "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/shaders")
  set(output "${PROJECT_BINARY_DIR}/generated/${name}.spv.inc")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${GLSLC}" --target-env=vulkan1.1 -O -Werror -mfmt=num ${ARGN} -MD -MF "${output}.d" -o "${output}"
            "${folder}/${source}.comp"
    DEPENDS "${folder}/${source}.comp"
    DEPFILE "${output}.d"
    VERBATIM)
  target_sources(bpte_runtime PRIVATE "${output}")
endfunction()

bpte_shader(map map)
bpte_shader(image image)
bpte_shader(rows rows)
bpte_shader(rows_subgroups rows -DSUBGROUPS)
bpte_shader(gemm gemm)
bpte_shader(gemm_texels gemm -DTEXELS)
bpte_shader(depthwise depthwise)
bpte_shader(depthwise_texels depthwise -DTEXELS)
