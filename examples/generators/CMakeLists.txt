# The same sources build against Halide 21: see tests/halide/compare.sh.
add_library(example_generator_objects OBJECT assorted.cpp grids.cpp reductions.cpp stencils.cpp)
target_link_libraries(example_generator_objects PUBLIC Bromide::halide_compat)
target_compile_options(example_generator_objects PRIVATE -O0)
set_target_properties(example_generator_objects PROPERTIES CXX_STANDARD 17)

add_executable(example_generators)
target_link_libraries(example_generators PRIVATE example_generator_objects Bromide::generator_main)
set_target_properties(example_generators PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
