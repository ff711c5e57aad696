bromide_test(tune USES tune_dsl standin)
target_compile_definitions(test_tune PRIVATE BROMIDE_COMMAND="$<TARGET_FILE:bromide_cli>"
  BROMIDE_RUN="$<TARGET_FILE:bromide_run>")
add_dependencies(test_tune bromide_cli bromide_run)
