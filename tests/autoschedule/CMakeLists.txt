bromide_test(autoschedule USES compile standin text LINKS random_generators)
target_compile_definitions(test_autoschedule PRIVATE SANITIZED=$<BOOL:$<1:${BROMIDE_SANITIZE}>>)
