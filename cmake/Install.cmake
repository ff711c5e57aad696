# The libraries that users link, made from the modules' objects, and the installed package.
set(exported "")

# The target bromide_lib_<name>, which users know as Bromide::<name>.
function(bromide_library name kind file)
  set(target bromide_lib_${name})
  add_library(${target} ${kind})
  add_library(Bromide::${name} ALIAS ${target})
  foreach(module IN LISTS ARGN)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:bromide_${module}>)
  endforeach()
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${name} OUTPUT_NAME ${file} LINKER_LANGUAGE CXX
    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  if(NOT BROMIDE_SANITIZE)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
  # The runtime's threads outlive any caller, so its code must stay loaded.
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  set(exported ${exported} ${target} PARENT_SCOPE)
endfunction()

bromide_library(runtime STATIC bromide_runtime runtime support)
# Spelled out, so that a project that enables only C can link it.
target_link_libraries(bromide_lib_runtime INTERFACE
  $<$<LINK_LANGUAGE:C>:stdc++> $<$<LINK_LANGUAGE:C>:m> -pthread ${CMAKE_DL_LIBS})

bromide_library(runtime_shared SHARED bromide_runtime runtime support)
target_link_libraries(bromide_lib_runtime_shared PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(bromide_lib_runtime_shared PRIVATE
  LINKER:--gc-sections LINKER:--as-needed LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/runtime.map)
set_property(TARGET bromide_lib_runtime_shared
  PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/runtime.map)

if(NOT BROMIDE_RUNTIME_ONLY)
  get_property(modules GLOBAL PROPERTY BROMIDE_MODULES)
  list(TRANSFORM modules REPLACE ".+" "bromide_\\0_outside" OUTPUT_VARIABLE outside_libraries)
  bromide_library(compiler SHARED bromide ${modules})
  target_link_libraries(bromide_lib_compiler PRIVATE ${outside_libraries})
  target_compile_features(bromide_lib_compiler INTERFACE cxx_std_17)

  add_library(bromide_lib_halide_compat INTERFACE)
  add_library(Bromide::halide_compat ALIAS bromide_lib_halide_compat)
  set_target_properties(bromide_lib_halide_compat PROPERTIES EXPORT_NAME halide_compat)
  target_include_directories(bromide_lib_halide_compat INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include/bromide/compat>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/bromide/compat>)
  target_link_libraries(bromide_lib_halide_compat INTERFACE bromide_lib_compiler)
  list(APPEND exported bromide_lib_halide_compat)
endif()

if(TARGET bromide_generator_main)
  add_library(Bromide::generator_main ALIAS bromide_generator_main)
  set_target_properties(bromide_generator_main PROPERTIES EXPORT_NAME generator_main)
  target_link_libraries(bromide_generator_main INTERFACE bromide_lib_compiler)
  list(APPEND exported bromide_generator_main)
endif()

foreach(pair bromide_cli:bromide bromide_run:run)
  string(REPLACE ":" ";" pair ${pair})
  list(POP_FRONT pair target name)
  if(TARGET ${target})
    add_executable(Bromide::${name} ALIAS ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
    list(APPEND exported ${target})
  endif()
endforeach()

if(NOT BROMIDE_INSTALL)
  return()
endif()

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Bromide)
write_basic_package_version_file(BromideConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS ${exported} EXPORT Bromide)
install(DIRECTORY include/bromide TYPE INCLUDE)
set(manual_folder ${CMAKE_INSTALL_DATAROOTDIR}/doc/bromide)
install(FILES LICENSE DESTINATION ${manual_folder} RENAME copyright)
if(NOT BROMIDE_RUNTIME_ONLY)
  install(FILES README.md DESTINATION ${manual_folder})
  install(DIRECTORY docs examples DESTINATION ${manual_folder}
    PATTERN CMakeLists.txt EXCLUDE PATTERN __pycache__ EXCLUDE)
endif()
install(EXPORT Bromide NAMESPACE Bromide:: FILE BromideTargets.cmake DESTINATION ${package_folder})
install(FILES cmake/BromideConfig.cmake cmake/BromideAddPipeline.cmake cmake/BromideDepfile.cmake
  ${PROJECT_BINARY_DIR}/BromideConfigVersion.cmake DESTINATION ${package_folder})

if(PROJECT_IS_TOP_LEVEL AND NOT BROMIDE_RUNTIME_ONLY)
  include(${CMAKE_CURRENT_LIST_DIR}/DebianPackage.cmake)
endif()
