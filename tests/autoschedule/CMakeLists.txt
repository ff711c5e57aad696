bromide_test(autoschedule USES compile standin text LINKS random_generators)
