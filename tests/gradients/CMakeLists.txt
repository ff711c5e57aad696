bromide_test(gradients USES dsl gradients standin LINKS GTest::gmock
  SOURCES checks.cpp random_pipelines.cpp)
