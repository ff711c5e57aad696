find_package(nlohmann_json REQUIRED)

set(cli ${PROJECT_SOURCE_DIR}/tools/bromide)
add_executable(bromide_explore explore.cpp ${cli}/call.cpp ${cli}/made_up.cpp)
set_target_properties(bromide_explore PROPERTIES
  OUTPUT_NAME bromide-explore RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_include_directories(bromide_explore PRIVATE ${cli})
target_link_libraries(bromide_explore PRIVATE bromide_compile bromide_text bromide_io_images
  nlohmann_json::nlohmann_json Threads::Threads)
set_source_files_properties(explore.cpp PROPERTIES COMPILE_OPTIONS -O0)
