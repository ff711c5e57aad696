# bromide_add_pipeline(<name> SOURCE <file> [SCHEDULE auto|fill|<file>] [PRECISION <precision>]
#                      [TARGETS <target>...] [DEPENDS <file>...])
# bromide_add_pipeline(<name> FROM <executable> [GENERATOR <generator>] [PARAMS <name=value>...]
#                      [TARGETS <target>...] [DEPENDS <file>...])
#
# Compiles a pipeline at build time. Linking the target <name> gives the header <name>.h, the
# function <name> and the runtime. When cross-compiling, set BROMIDE_EXECUTABLE to the host's tool.
function(bromide_add_pipeline name)
  cmake_parse_arguments(PARSE_ARGV 1 arg
    "" "SOURCE;SCHEDULE;PRECISION;FROM;GENERATOR" "TARGETS;PARAMS;DEPENDS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "bromide_add_pipeline: unknown arguments ${arg_UNPARSED_ARGUMENTS}")
  elseif((arg_SOURCE AND arg_FROM) OR NOT (arg_SOURCE OR arg_FROM))
    message(FATAL_ERROR "bromide_add_pipeline: give ${name} either a SOURCE or a generator FROM")
  elseif(NOT name MATCHES "^[A-Za-z_][A-Za-z0-9_]*$")
    message(FATAL_ERROR "bromide_add_pipeline: '${name}' names a function, so it must be a C name")
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name}.bromide)
  set(outputs ${folder}/${name}.a ${folder}/${name}.h)
  if(arg_FROM)
    if(NOT arg_GENERATOR)
      set(arg_GENERATOR ${name})
    endif()
    if(NOT arg_TARGETS)
      set(arg_TARGETS host)
    endif()
    list(JOIN arg_TARGETS , targets)
    set(rule COMMAND ${arg_FROM} -g ${arg_GENERATOR} -f ${name} -o ${folder} target=${targets}
      ${arg_PARAMS} DEPENDS ${arg_FROM})
  else()
    set(tool Bromide::bromide)
    if(BROMIDE_EXECUTABLE)
      set(tool ${BROMIDE_EXECUTABLE})
    endif()
    cmake_path(ABSOLUTE_PATH arg_SOURCE)
    set(launcher "")
    if(CMAKE_CROSSCOMPILING AND CMAKE_C_COMPILER)
      # The library's object must come from this build's compiler, which need not be in PATH.
      set(compiler "'${CMAKE_C_COMPILER}'")
      if(CMAKE_C_COMPILER_TARGET)
        string(APPEND compiler " --target=${CMAKE_C_COMPILER_TARGET}")
      endif()
      if(CMAKE_SYSROOT)
        string(APPEND compiler " '--sysroot=${CMAKE_SYSROOT}'")
      endif()
      set(launcher ${CMAKE_COMMAND} -E env "BROMIDE_CC=${compiler}")
    endif()
    set(options "")
    foreach(target IN LISTS arg_TARGETS)
      list(APPEND options --target ${target})
    endforeach()
    if(arg_SCHEDULE AND NOT arg_SCHEDULE MATCHES "^(auto|fill)$")
      cmake_path(ABSOLUTE_PATH arg_SCHEDULE)
      list(APPEND arg_DEPENDS ${arg_SCHEDULE})
    endif()
    if(arg_SCHEDULE)
      list(APPEND options --schedule ${arg_SCHEDULE})
    endif()
    if(arg_PRECISION)
      list(APPEND options --precision ${arg_PRECISION})
    endif()
    set(rule
      COMMAND ${launcher} ${tool} compile ${arg_SOURCE} --emit library --function ${name}
        -o ${folder} ${options}
      COMMAND ${CMAKE_COMMAND} -DSOURCE=${arg_SOURCE} -DLIBRARY=${folder}/${name}.a
        -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/BromideDepfile.cmake
      DEPFILE ${folder}/${name}.a.d
      DEPENDS ${tool} ${arg_SOURCE})
  endif()

  add_custom_command(OUTPUT ${outputs} ${rule} ${arg_DEPENDS}
    COMMENT "Compiling the pipeline ${name}" VERBATIM)
  add_custom_target(${name}_pipeline DEPENDS ${outputs})
  add_library(${name} INTERFACE)
  add_dependencies(${name} ${name}_pipeline)
  target_include_directories(${name} INTERFACE ${folder})
  target_link_libraries(${name} INTERFACE ${folder}/${name}.a Bromide::runtime)
endfunction()
