bromide_module(ir USES support)
