# Not installed: src/toolchain embeds it.
add_executable(bromide_nvrtc_worker main.cpp ${PROJECT_SOURCE_DIR}/src/toolchain/nvrtc_service.cpp)
target_include_directories(bromide_nvrtc_worker PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(bromide_nvrtc_worker PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(bromide_nvrtc_worker PRIVATE -fno-sanitize=all)
target_link_options(bromide_nvrtc_worker PRIVATE -fno-sanitize=all -s)
