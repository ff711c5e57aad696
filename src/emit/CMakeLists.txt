bromide_module(emit USES ir)
