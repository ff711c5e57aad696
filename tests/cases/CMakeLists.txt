bromide_test(cases USES compile standin text)
