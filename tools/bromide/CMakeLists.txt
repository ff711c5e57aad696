find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(bromide_cli ${sources})
set_target_properties(bromide_cli PROPERTIES
  OUTPUT_NAME bromide RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_definitions(bromide_cli PRIVATE BROMIDE_VERSION_TEXT="${PROJECT_VERSION}")
target_link_libraries(bromide_cli PRIVATE bromide_gradients bromide_page bromide_io_images
  bromide_tune_session CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads)
bromide_optimize_less(command_line.cpp report.cpp)
