bromide_test(frontend USES generator reference)

# A generator and its driver as a Halide user has them: C++17, and only Halide's names.
add_executable(halide_style_generator halide_style/generator.cpp)
target_link_libraries(halide_style_generator PRIVATE bromide_generator_main bromide_generator)
bromide_add_pipeline(brighten FROM halide_style_generator PARAMS input.type=uint8 rounding=down)
add_executable(halide_style_driver halide_style/driver.cpp)
target_link_libraries(halide_style_driver PRIVATE brighten)
foreach(program halide_style_generator halide_style_driver)
  set_target_properties(${program} PROPERTIES CXX_STANDARD 17)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/include/bromide/compat)
  target_compile_options(${program} PRIVATE -O0)
endforeach()
add_test(NAME halide_style COMMAND halide_style_driver)
