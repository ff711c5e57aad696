bromide_test(runtime USES runtime standin toolchain io_arrays SOURCES fixtures.cpp c_client.c)
add_dependencies(test_runtime bromide_run)

# Oclgrind preloads an OpenCL of its own, which checks every access but is not thread-safe.
find_program(OCLGRIND_COMMAND oclgrind)
if(OCLGRIND_COMMAND AND NOT BROMIDE_SANITIZE)
  add_test(NAME runtime_oclgrind COMMAND ${OCLGRIND_COMMAND} --data-races
    $<TARGET_FILE:test_runtime> --gtest_filter=Calls.*/opencl:Conformance.*/opencl-*Threads*)
  set_tests_properties(runtime_oclgrind PROPERTIES ENVIRONMENT BROMIDE_CACHE=off
    FAIL_REGULAR_EXPRESSION "Invalid (read|write);data race")
endif()
