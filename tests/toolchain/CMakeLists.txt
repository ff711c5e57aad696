bromide_test(toolchain USES toolchain)

# It is loaded into the NVRTC worker, which is never sanitized.
add_library(faulty_nvrtc MODULE faulty_nvrtc.c)
target_compile_options(faulty_nvrtc PRIVATE -fno-sanitize=all)
target_link_options(faulty_nvrtc PRIVATE -fno-sanitize=all)
add_dependencies(test_toolchain faulty_nvrtc)
target_compile_definitions(test_toolchain PRIVATE FAULTY_NVRTC="$<TARGET_FILE:faulty_nvrtc>")
