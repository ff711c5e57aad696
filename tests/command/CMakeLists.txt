bromide_test(command USES io_images)
target_compile_definitions(test_command PRIVATE BROMIDE_COMMAND="$<TARGET_FILE:bromide_cli>")
add_dependencies(test_command bromide_cli)
