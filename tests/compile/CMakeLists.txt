add_executable(compile_probe probe.cpp)
target_link_libraries(compile_probe PRIVATE bromide_compile bromide_text)
target_compile_options(compile_probe PRIVATE -O0)

bromide_test(compile USES compile standin text)
add_dependencies(test_compile compile_probe)
set_property(SOURCE startup_test.cpp PROPERTY COMPILE_DEFINITIONS SANITIZED=$<BOOL:$<1:${BROMIDE_SANITIZE}>>)
# One of its tests has a time limit.
set_tests_properties(compile PROPERTIES RUN_SERIAL TRUE)
