bromide_test(runtime USES runtime standin toolchain io_arrays SOURCES fixtures.cpp c_client.c)
add_dependencies(test_runtime bromide_run)
