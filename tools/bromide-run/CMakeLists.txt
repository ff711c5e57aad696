file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(bromide_run ${sources})
set_target_properties(bromide_run PROPERTIES
  OUTPUT_NAME bromide-run RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_definitions(bromide_run PRIVATE BROMIDE_VERSION_TEXT="${PROJECT_VERSION}")
target_link_libraries(bromide_run PRIVATE bromide_runtime bromide_io_arrays bromide_tune_wire)
