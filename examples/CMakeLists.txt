add_executable(example_blur blur.cpp)
target_link_libraries(example_blur PRIVATE Bromide::compiler)
set_target_properties(example_blur PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
add_subdirectory(generators)
