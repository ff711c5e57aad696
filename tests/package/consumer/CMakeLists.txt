cmake_minimum_required(VERSION 3.22)
project(Consumer LANGUAGES C)
find_package(Bromide REQUIRED)

add_executable(from_bundle main.c)
target_link_libraries(from_bundle PRIVATE Bromide::runtime_shared)

bromide_add_pipeline(brighten SOURCE brighten.pipe TARGETS cpu)
add_executable(from_library main.c)
target_compile_definitions(from_library PRIVATE FROM_LIBRARY)
target_link_libraries(from_library PRIVATE brighten)
