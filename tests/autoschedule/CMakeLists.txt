bromide_test(autoschedule USES compile standin text)
