add_library(random_generators STATIC buffers.cpp expressions.cpp pipelines.cpp products.cpp
  rewrites.cpp schedules.cpp)
target_include_directories(random_generators PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(random_generators PUBLIC bromide_reference bromide_schedule bromide_text)
target_compile_options(random_generators PRIVATE -O0)

add_library(random_trial STATIC trial.cpp)
target_link_libraries(random_trial PUBLIC random_generators bromide_compile)
target_compile_options(random_trial PRIVATE -O0)

find_library(OCLGRIND_DRIVER oclgrind-rt-icd PATH_SUFFIXES oclgrind)
add_executable(bromide_random main.cpp supervisor.cpp)
set_target_properties(bromide_random PROPERTIES
  OUTPUT_NAME bromide-random RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(bromide_random PRIVATE random_trial bromide_standin Threads::Threads)
target_compile_definitions(bromide_random PRIVATE OCLGRIND_DRIVER="${OCLGRIND_DRIVER}")
target_compile_options(bromide_random PRIVATE -O0)

bromide_test(random_coverage LINKS random_generators)

function(random_test target seeds)
  add_test(NAME random_${target} COMMAND bromide_random --target ${target} --seeds ${seeds} --seconds 600
    --save ${PROJECT_BINARY_DIR}/random-failures/${target})
  set_tests_properties(random_${target} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

random_test(cpu 0:24)
# PoCL 3.1 takes more than eight minutes to compile a kernel of seed 67, which has many barriers.
random_test(opencl 60:67)
random_test(standin 84:100)
random_test(oclgrind 118:122)
random_test(cuda 116:176)

add_test(NAME random_strips COMMAND bromide_random --target standin --seeds 200:208 --seconds 600
  --save ${PROJECT_BINARY_DIR}/random-failures/strips)
set_tests_properties(random_strips PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT BROMIDE_STRIPS=4)
