include(${CMAKE_CURRENT_LIST_DIR}/BromideTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/BromideAddPipeline.cmake)
