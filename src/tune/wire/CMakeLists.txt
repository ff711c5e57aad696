bromide_module(tune_wire USES runtime)
