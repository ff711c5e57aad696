bromide_test(runtime USES runtime standin toolchain SOURCES fixtures.cpp)
