# Programs in Halide's language, checked against the answers that Halide 21 gave: see compare.sh.
add_executable(halide_programs applications.cpp interfaces.cpp main.cpp rules.cpp schedules.cpp workloads.cpp)
target_link_libraries(halide_programs PRIVATE example_generator_objects)
target_compile_definitions(halide_programs PRIVATE PIPE_FOLDER="${PROJECT_SOURCE_DIR}/examples")
target_compile_options(halide_programs PRIVATE -O0)
set_target_properties(halide_programs PROPERTIES CXX_STANDARD 17)
add_dependencies(halide_programs standin_cuda)

# halide_test(name answers device [PROGRAMS ...] [ENVIRONMENT ...])
function(halide_test name answers device)
  cmake_parse_arguments(arg "" "" "PROGRAMS;ENVIRONMENT" ${ARGN})
  add_test(NAME halide_${name} COMMAND halide_programs check
    ${CMAKE_CURRENT_SOURCE_DIR}/answers_${answers}.tsv ${device} ${arg_PROGRAMS})
  set_tests_properties(halide_${name} PROPERTIES SKIP_RETURN_CODE 77
    ENVIRONMENT "BROMIDE_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache;${arg_ENVIRONMENT}")
endfunction()

set(standin ${PROJECT_SOURCE_DIR}/tests/standin)
halide_test(cpu cpu cpu)
# Without a GPU, kernels are slow to compile, so compare.sh has the whole set.
halide_test(opencl gpu opencl PROGRAMS kernels_and_host_loops shared_memory)
find_library(OCLGRIND_DRIVER oclgrind-rt-icd PATH_SUFFIXES oclgrind)
halide_test(oclgrind gpu opencl PROGRAMS shared_memory ENVIRONMENT OCL_ICD_VENDORS=${OCLGRIND_DRIVER})
halide_test(cuda gpu cuda)
halide_test(standin gpu cuda
  PROGRAMS camera conv_layer examples factored_reductions fourier separable_layer warp_product
  ENVIRONMENT BROMIDE_CUDA_DRIVER=$<TARGET_FILE:standin_cuda>
  "BROMIDE_CUDA_COMPILER=${standin}/compile.sh ${CMAKE_CXX_COMPILER} ${standin}/shim.h")
halide_test(pipe_files cpu cpu ENVIRONMENT PROGRAMS_USE_PIPE_FILES=1
  PROGRAMS bgu bilateral_grid blur conv_layer harris hist iir_blur local_laplacian max_filter
  nl_means slice stencil_chain unsharp)

bromide_test(halide_port USES dsl standin)
