find_package(ZLIB REQUIRED)

add_executable(bromide_tune_spaces spaces.cpp)
set_target_properties(bromide_tune_spaces PROPERTIES
  OUTPUT_NAME bromide-tune-spaces RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(bromide_tune_spaces PRIVATE bromide_tune_search ZLIB::ZLIB)
