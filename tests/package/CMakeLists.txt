# Sanitizers add code and libraries, which a program outside this build would not expect.
if(BROMIDE_SANITIZE)
  return()
endif()

add_test(NAME shared_runtime COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/shared_runtime.sh
  $<TARGET_FILE:bromide_lib_runtime_shared> $<TARGET_FILE:bromide_runtime>)
add_test(NAME installed_package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installed_package.sh
  ${PROJECT_BINARY_DIR})
