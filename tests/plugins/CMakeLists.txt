add_library(autoschedule_scripted MODULE scripted.c)
target_include_directories(autoschedule_scripted PRIVATE ${PROJECT_SOURCE_DIR}/include)

bromide_test(plugins USES plugins lower)
target_compile_definitions(test_plugins PRIVATE
  SCRIPTED_PLUGIN="$<TARGET_FILE:autoschedule_scripted>")
add_dependencies(test_plugins autoschedule_scripted)
