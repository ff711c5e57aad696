find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBZIP REQUIRED libzip)
bromide_module(io_arrays USES runtime LINKS ${LIBZIP_LINK_LIBRARIES})
target_include_directories(bromide_io_arrays SYSTEM PRIVATE ${LIBZIP_INCLUDE_DIRS})
