bromide_test(runtime USES runtime)
