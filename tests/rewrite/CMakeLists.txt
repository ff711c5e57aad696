bromide_test(rewrite USES schedule LINKS random_generators)
