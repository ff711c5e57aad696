# Each of these pipelines was once compiled wrongly.
file(GLOB reproducers CONFIGURE_DEPENDS reproducers/*.pipe)
foreach(file IN LISTS reproducers)
  cmake_path(GET file STEM name)
  add_test(NAME lower_${name}
    COMMAND bromide_cli bench ${file} --target cpu --size 37x21 --seconds 0.001 --check)
  set_tests_properties(lower_${name} PROPERTIES ENVIRONMENT BROMIDE_CACHE=off)
endforeach()

bromide_test(lower USES standin LINKS random_trial)
target_compile_definitions(test_lower PRIVATE SANITIZED=$<BOOL:$<1:${BROMIDE_SANITIZE}>>)
