bromide_module(analysis USES ir)
