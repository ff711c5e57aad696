bromide_test(gradients USES dsl gradients standin LINKS GTest::gmock
  SOURCES checks.cpp random_pipelines.cpp)
get_property(onnx_library GLOBAL PROPERTY BROMIDE_ONNX_LIBRARY)
target_compile_definitions(test_gradients PRIVATE HAS_ONNX=$<BOOL:${onnx_library}>)
