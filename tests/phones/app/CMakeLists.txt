# An application for ARM, with one pipeline as sources and the same again as a library.
cmake_minimum_required(VERSION 3.22)
project(App LANGUAGES C)
find_package(Bromide REQUIRED)

include(${GENERATED}/from_sources.cmake)
bromide_add_pipeline(from_library SOURCE brighten.pipe TARGETS ${PHONE})

add_executable(app main.c)
target_link_libraries(app PRIVATE from_sources from_library)
# From here on it is as unable to load code as an app on Android.
target_link_options(app PRIVATE LINKER:--wrap=dlopen)
