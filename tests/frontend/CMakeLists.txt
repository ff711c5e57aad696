bromide_test(frontend USES generator reference)

# Programs as a Halide user has them: C++17, and only Halide's names.
add_executable(halide_style_generator halide_style/generator.cpp)
target_link_libraries(halide_style_generator PRIVATE Bromide::generator_main Bromide::halide_compat)
bromide_add_pipeline(brighten FROM halide_style_generator PARAMS input.type=uint8 rounding=down)
add_executable(halide_style_driver halide_style/driver.cpp)
target_link_libraries(halide_style_driver PRIVATE brighten)
add_executable(halide_style_jit halide_style/just_in_time.cpp)
target_link_libraries(halide_style_jit PRIVATE Bromide::halide_compat)
foreach(program halide_style_generator halide_style_driver halide_style_jit)
  set_target_properties(${program} PROPERTIES CXX_STANDARD 17)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/include/bromide/compat)
  target_compile_options(${program} PRIVATE -O0)
endforeach()
add_test(NAME halide_style_driver COMMAND halide_style_driver)
add_test(NAME halide_style_jit COMMAND halide_style_jit ${CMAKE_CURRENT_BINARY_DIR})
set_tests_properties(halide_style_driver halide_style_jit PROPERTIES
  ENVIRONMENT BROMIDE_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
