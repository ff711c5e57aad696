# The driver switches stacks, which sanitizers cannot follow, and checks kernels' accesses itself.
add_library(standin_cuda MODULE driver.cpp launch.cpp memory.cpp module.cpp queue.cpp)
target_compile_options(standin_cuda PRIVATE -O1 -fno-sanitize=all -fvisibility=hidden)
target_link_libraries(standin_cuda PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# Tests say `USES standin`, and include standin/targets.h.
add_library(bromide_standin STATIC setup.cpp)
target_compile_definitions(bromide_standin PRIVATE
  STANDIN_DRIVER="$<TARGET_FILE:standin_cuda>"
  STANDIN_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}"
  STANDIN_CXX="${CMAKE_CXX_COMPILER}")
target_include_directories(bromide_standin PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(bromide_standin PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(bromide_standin standin_cuda)

bromide_test(standin USES standin toolchain)
