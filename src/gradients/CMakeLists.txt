bromide_module(gradients USES analysis rules)
# The time goes into the analyses that this calls, so optimising it would only slow the build.
target_compile_options(bromide_gradients PRIVATE -O0)
