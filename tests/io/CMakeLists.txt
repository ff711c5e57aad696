find_package(JPEG REQUIRED)
find_package(ZLIB REQUIRED)

# Files made byte by byte, for the tests and as the fuzzers' seeds.
add_library(sample_files STATIC sample_files.cpp)
target_include_directories(sample_files PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(sample_files PRIVATE bromide_support JPEG::JPEG ZLIB::ZLIB)
target_compile_options(sample_files PRIVATE -O0)

bromide_test(io USES io_images LINKS sample_files)
