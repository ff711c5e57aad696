# Not a module, since the modules make up the shared library, which must hold no main.
add_library(bromide_generator_main STATIC main.cpp)
target_include_directories(bromide_generator_main PRIVATE ${PROJECT_SOURCE_DIR}/include)
