bromide_test(reference USES reference text)
