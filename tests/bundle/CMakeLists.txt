bromide_test(bundle USES runtime SOURCES bundle_fuzzer.cpp)
