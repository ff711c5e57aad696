bromide_module(lower USES schedule runtime)
