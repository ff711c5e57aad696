bromide_test(bundle USES runtime)
