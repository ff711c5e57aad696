bromide_test(analysis USES analysis)
