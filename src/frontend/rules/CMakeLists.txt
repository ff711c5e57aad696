bromide_module(rules USES ir analysis)
