bromide_test(support USES support)
