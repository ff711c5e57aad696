bromide_module(gradients USES analysis rules)
# The time goes into the analyses that this calls.
file(GLOB sources *.cpp)
bromide_optimize_less(${sources})
