# The Python package. A wheel takes the install component `python`; the build folder has a copy that
# works in place, with python/ on PYTHONPATH.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 3.1 CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/bromide)
file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
# With nanobind's back end in a package of its own, one wheel serves every version of Python.
nanobind_add_module(bromide_python NB_SUPPRESS_WARNINGS NOMINSIZE
  BACKEND_MODULE nanobind_backend STABLE_ABI_VERSION 3.11 ${sources})
set_target_properties(bromide_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(bromide_python PRIVATE BROMIDE_VERSION_TEXT="${PROJECT_VERSION}")
target_link_libraries(bromide_python PRIVATE bromide_tune_dsl bromide_page bromide_io_images)
# The runtime's threads outlive the interpreter.
target_link_options(bromide_python PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
# Only what each call goes through is worth optimising fully.
list(FILTER sources EXCLUDE REGEX "/(arrays|invocation|programs)\\.cpp$")
bromide_optimize_less(${sources})
add_dependencies(bromide_python bromide_cli bromide_run)

file(MAKE_DIRECTORY ${package})
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin ${package}/bin SYMBOLIC)
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/bromide bromide/*.*)
foreach(script IN LISTS scripts)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/bromide/${script} ${package}/${script} SYMBOLIC)
endforeach()

install(TARGETS bromide_python LIBRARY DESTINATION bromide COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS bromide_cli bromide_run
  RUNTIME DESTINATION bromide/bin COMPONENT python EXCLUDE_FROM_ALL)
