# The example of a plug-in, built as its users would.
add_library(autoschedule_example MODULE ${PROJECT_SOURCE_DIR}/src/plugins/root.cpp)
target_include_directories(autoschedule_example PRIVATE ${PROJECT_SOURCE_DIR}/include)

bromide_test(command USES io_images)
target_compile_definitions(test_command PRIVATE BROMIDE_COMMAND="$<TARGET_FILE:bromide_cli>"
  ROOT_PLUGIN="$<TARGET_FILE:autoschedule_example>")
add_dependencies(test_command bromide_cli autoschedule_example)
