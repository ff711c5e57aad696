bromide_test(toolchain USES toolchain)
