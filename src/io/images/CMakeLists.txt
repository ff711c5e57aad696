find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
bromide_module(io_images USES io_arrays LINKS ${PNG_LIBRARIES} ${JPEG_LIBRARIES})
target_include_directories(bromide_io_images SYSTEM PRIVATE ${PNG_INCLUDE_DIRS} ${JPEG_INCLUDE_DIRS})
