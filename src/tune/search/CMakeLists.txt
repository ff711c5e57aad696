bromide_module(tune_search USES support)
