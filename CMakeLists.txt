cmake_minimum_required(VERSION 3.25)
project(Bromide VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "A compiler and runtime for image and tensor pipelines")

option(BROMIDE_TESTS "Build the tests" OFF)
option(BROMIDE_RUNTIME_ONLY "Build only the runtime and bromide-run" OFF)
option(BROMIDE_WERROR "Treat compiler warnings as errors" OFF)
set(BROMIDE_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Modules.cmake)

# cmake/Install.cmake links the libraries that each module finds.
set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)
find_package(Threads REQUIRED)
if(BROMIDE_RUNTIME_ONLY)
  include(cmake/RuntimeOnly.cmake)
  include(cmake/Install.cmake)
  include(cmake/BromideAddPipeline.cmake)
  return()
endif()
find_package(fmt REQUIRED)

bromide_add_folders(src)
bromide_add_folders(tools)
include(cmake/Install.cmake)
include(cmake/BromideAddPipeline.cmake)
bromide_add_folders(. examples)
if(BROMIDE_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  bromide_add_folders(tests)
  bromide_add_folders(bench)
endif()
