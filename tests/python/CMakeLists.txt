if(NOT TARGET bromide_python)
  return()
endif()
find_package(Python REQUIRED COMPONENTS Interpreter)
set(standin ${PROJECT_SOURCE_DIR}/tests/standin)
add_test(NAME python COMMAND ${Python_EXECUTABLE} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
set_property(TEST python PROPERTY ENVIRONMENT
  PYTHONPATH=${PROJECT_BINARY_DIR}/python BROMIDE_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache
  STANDIN_DRIVER=$<TARGET_FILE:standin_cuda>
  "STANDIN_COMPILER=${standin}/compile.sh ${CMAKE_CXX_COMPILER} ${standin}/shim.h")
