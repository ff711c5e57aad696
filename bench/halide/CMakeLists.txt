# Only so that the driver is compiled and linted. build.sh makes the executables.
add_library(halide_bench_driver OBJECT driver.cpp)
target_link_libraries(halide_bench_driver PRIVATE Bromide::halide_compat)
target_compile_options(halide_bench_driver PRIVATE -O0)
