add_executable(startup_bare bare.cpp)
target_link_libraries(startup_bare PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_executable(startup_bundle bundle.cpp)
target_link_libraries(startup_bundle PRIVATE bromide_runtime)
set_target_properties(startup_bare startup_bundle PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
