bromide_module(toolchain USES ir)

add_custom_command(OUTPUT worker_program.cpp VERBATIM
  COMMAND ${CMAKE_COMMAND} -DINPUT=$<TARGET_FILE:bromide_nvrtc_worker>
    -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/worker_program.cpp -DSCOPE=bromide::toolchain
    -DNAME=worker_program -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  DEPENDS bromide_nvrtc_worker ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
target_sources(bromide_toolchain PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/worker_program.cpp)
