add_subdirectory(arrays)
add_subdirectory(images)
