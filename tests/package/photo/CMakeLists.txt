# A user's project: scripts/check_packages.sh copies it, with examples/blur.cpp, out of the checkout.
cmake_minimum_required(VERSION 3.25)
project(Photo LANGUAGES C CXX)

if(BROMIDE_URL)
  include(parent_habits.cmake)
  include(FetchContent)
  FetchContent_Declare(Bromide GIT_REPOSITORY ${BROMIDE_URL} GIT_TAG ${BROMIDE_TAG})
  FetchContent_MakeAvailable(Bromide)
  expect_nothing_leaked(${bromide_SOURCE_DIR})
else()
  find_package(Bromide 0.1 REQUIRED)
endif()

add_executable(blur blur.cpp)
target_link_libraries(blur PRIVATE Bromide::compiler)

bromide_add_pipeline(invert SOURCE invert.pipe TARGETS cpu)
add_executable(negative negative.c)
target_link_libraries(negative PRIVATE invert)

install(TARGETS negative)
