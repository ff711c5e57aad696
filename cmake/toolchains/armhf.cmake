# 32-bit ARM Linux, with Debian's g++-arm-linux-gnueabihf.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR arm)
set(CMAKE_C_COMPILER arm-linux-gnueabihf-gcc)
set(CMAKE_CXX_COMPILER arm-linux-gnueabihf-g++)
# Its notes on how GCC 6 passed arguments concern nothing that we link.
set(CMAKE_CXX_FLAGS_INIT -Wno-psabi)
