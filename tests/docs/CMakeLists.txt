if(NOT TARGET bromide_python)
  return()
endif()
find_package(Python REQUIRED COMPONENTS Interpreter)
add_test(NAME docs COMMAND ${Python_EXECUTABLE} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR})
set_property(TEST docs PROPERTY ENVIRONMENT
  PYTHONPATH=${PROJECT_BINARY_DIR}/python BROMIDE_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache
  BROMIDE_BUILD=${PROJECT_BINARY_DIR})
