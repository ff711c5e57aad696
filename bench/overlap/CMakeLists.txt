add_executable(bench_overlap overlap.cpp)
target_link_libraries(bench_overlap PRIVATE bromide_runtime)
set_target_properties(bench_overlap PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Only so that it is compiled and linted. build.sh links it with Halide.
add_library(bench_overlap_halide OBJECT halide.cpp)
target_link_libraries(bench_overlap_halide PRIVATE Bromide::halide_compat)
target_compile_options(bench_overlap_halide PRIVATE -O0)
