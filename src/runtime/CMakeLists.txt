bromide_module(runtime USES support LINKS Threads::Threads ${CMAKE_DL_LIBS})

# The deployed library is to stay small, so only what each call or each byte goes through is
# optimised for speed.
file(GLOB_RECURSE compact RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(REMOVE_ITEM compact arguments.cpp bound_call.cpp bundle_file_read.cpp call.cpp
  call_choice.cpp evaluate.cpp executor.cpp memory_pool.cpp parallel_copy.cpp row_walk.cpp
  storage.cpp strided.cpp devices/cpu/cpu_device.cpp devices/cpu/thread_pool.cpp
  devices/cuda/cuda_kernels.cpp)
if(NOT BROMIDE_SANITIZE)
  set_source_files_properties(${compact} PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-Os>)
endif()
