bromide_module(compile USES autoschedule emit lower plugins reference runtime toolchain
  tune_records)

# Cached bundles are keyed on this, so that no build of the compiler sees another's.
file(GLOB_RECURSE compiler_files CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/src/*.cpp ${PROJECT_SOURCE_DIR}/src/*.h ${PROJECT_SOURCE_DIR}/src/*.fbs
  ${PROJECT_SOURCE_DIR}/include/*.h)
add_custom_command(OUTPUT build_facts.cpp VERBATIM
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
    -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/build_facts.cpp -P ${PROJECT_SOURCE_DIR}/cmake/BuildFacts.cmake
  DEPENDS ${compiler_files} ${PROJECT_SOURCE_DIR}/cmake/BuildFacts.cmake)
target_sources(bromide_compile PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/build_facts.cpp)
