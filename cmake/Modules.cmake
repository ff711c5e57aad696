# How Bromide's own folders become targets.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(NOT PROJECT_IS_TOP_LEVEL)
  # These habits of a parent project would break the libraries.
  set(CMAKE_CXX_VISIBILITY_PRESET default)
  set(CMAKE_UNITY_BUILD OFF)
  set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
  add_compile_options(-fno-fast-math -fvisibility=default -Wno-error)
  if(NOT BROMIDE_INSTALL AND NOT BROMIDE_TESTS AND NOT BROMIDE_EXAMPLES)
    # Only what the parent links is built.
    set_property(DIRECTORY PROPERTY EXCLUDE_FROM_ALL ON)
  endif()
endif()

# Folded constants and the reference evaluator must round as the source says.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
if(BROMIDE_WERROR)
  add_compile_options(-Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports false overlaps in std::string concatenation (GCC bug 105329).
  add_compile_options(-Wno-restrict)
endif()
if(BROMIDE_SANITIZE)
  add_compile_options(-fsanitize=${BROMIDE_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${BROMIDE_SANITIZE})
endif()

# For shipped sources that are slow to optimise and seldom run. Not -O0: the linker may give a whole
# program such a file's copies of the standard templates.
function(bromide_optimize_less)
  if(NOT BROMIDE_SANITIZE)
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)
  endif()
endfunction()

# Adds the named children of `parent`, or all of them, that have a CMakeLists.txt.
function(bromide_add_folders parent)
  set(children ${ARGN})
  if(NOT children)
    set(children *)
  endif()
  foreach(child IN LISTS children)
    file(GLOB lists CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
      ${PROJECT_SOURCE_DIR}/${parent}/${child}/CMakeLists.txt)
    foreach(list IN LISTS lists)
      cmake_path(GET list PARENT_PATH folder)
      add_subdirectory(${folder})
    endforeach()
  endforeach()
endfunction()

# What must exist before a source can be parsed.
add_custom_target(bromide_generated_headers)

# Lets `target` include NAME_generated.h for the FlatBuffers schema NAME.fbs.
function(bromide_add_schema target schema)
  find_program(BROMIDE_FLATC flatc REQUIRED)
  cmake_path(GET schema STEM stem)
  set(header ${CMAKE_CURRENT_BINARY_DIR}/${stem}_generated.h)
  add_custom_command(OUTPUT ${header} DEPENDS ${schema} VERBATIM
    COMMAND ${BROMIDE_FLATC} --cpp -o ${CMAKE_CURRENT_BINARY_DIR} ${schema})
  add_custom_target(bromide_${stem}_schema DEPENDS ${header})
  add_dependencies(${target} bromide_${stem}_schema)
  add_dependencies(bromide_generated_headers bromide_${stem}_schema)
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# The library bromide_<name>, from every source below the current folder.
# USES names other folders of src/; LINKS names outside libraries.
function(bromide_module name)
  cmake_parse_arguments(arg "" "" "USES;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(bromide_${name} STATIC ${sources})
  target_include_directories(bromide_${name} PUBLIC
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  list(TRANSFORM arg_USES PREPEND bromide_)
  target_link_libraries(bromide_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LINKS})
  set_property(GLOBAL APPEND PROPERTY BROMIDE_MODULES ${name})
  # Through this, the libraries that users link reach targets that only this folder can see.
  add_library(bromide_${name}_outside INTERFACE)
  target_link_libraries(bromide_${name}_outside INTERFACE ${arg_LINKS})
  file(GLOB schemas CONFIGURE_DEPENDS *.fbs)
  foreach(schema IN LISTS schemas)
    bromide_add_schema(bromide_${name} ${schema})
  endforeach()
  if(name MATCHES "^(support|runtime)$")
    # Lets the linker drop what a deployed program does not use.
    target_compile_options(bromide_${name} PRIVATE -ffunction-sections -fdata-sections)
  endif()
endfunction()

# The GoogleTest program test_<name>, from every *_test.cpp in the current folder, plus SOURCES.
function(bromide_test name)
  cmake_parse_arguments(arg "" "" "USES;LINKS;SOURCES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  add_executable(test_${name} ${sources} ${arg_SOURCES})
  list(TRANSFORM arg_USES PREPEND bromide_)
  target_link_libraries(test_${name} PRIVATE ${arg_USES} ${arg_LINKS} GTest::gtest_main)
  target_include_directories(test_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  # Optimising test code would cost more build time than it saves in running.
  target_compile_options(test_${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND test_${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT BROMIDE_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
endfunction()
