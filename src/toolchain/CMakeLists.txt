bromide_module(toolchain USES ir)
