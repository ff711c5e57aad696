# The runtime and bromide-run without the compiler, as phones and boards need them.

# The runtime's dependencies are headers that suit any machine. A cross compiler must see those of
# the build machine, but not its C library's, so they are linked into a folder of their own.
set(portable ${PROJECT_BINARY_DIR}/portable-headers)
file(MAKE_DIRECTORY ${portable})
foreach(header CL/cl.h dlpack/dlpack.h flatbuffers/flatbuffers.h xxhash.h)
  string(REGEX REPLACE "/.*" "" entry ${header})
  string(MAKE_C_IDENTIFIER BROMIDE_INCLUDE_${entry} folder)
  find_path(${folder} ${header} PATHS /usr/include /usr/local/include /opt/homebrew/include
    NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  file(CREATE_LINK ${${folder}}/${entry} ${portable}/${entry} SYMBOLIC)
endforeach()
include_directories(SYSTEM ${portable})

if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  # Otherwise stat() and readdir() fail on file systems with 64-bit inode numbers.
  add_compile_definitions(_FILE_OFFSET_BITS=64)
endif()
if(ANDROID)
  # Android 15 may have pages of 16 KB.
  add_link_options(LINKER:-z,max-page-size=16384)
endif()

foreach(folder src/support src/runtime src/io/arrays src/tune/wire tools/bromide-run)
  add_subdirectory(${folder})
endforeach()
if(CMAKE_CROSSCOMPILING AND NOT ANDROID)
  # A board's C++ library is often older than the cross compiler's.
  target_link_options(bromide_run PRIVATE -static-libstdc++ -static-libgcc)
endif()

# Parsing the standard library is most of this build's work.
target_precompile_headers(bromide_runtime PRIVATE <algorithm> <atomic> <chrono>
  <condition_variable> <functional> <map> <memory> <mutex> <optional> <span> <string> <thread>
  <vector>)
foreach(target bromide_support bromide_io_arrays bromide_tune_wire bromide_run)
  get_target_property(headers bromide_runtime PRECOMPILE_HEADERS)
  target_precompile_headers(${target} PRIVATE ${headers})
endforeach()
