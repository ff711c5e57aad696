find_package(SQLite3 REQUIRED)
find_package(nlohmann_json REQUIRED)
bromide_module(tune_records USES autoschedule
  LINKS SQLite::SQLite3 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
bromide_optimize_less(json_forms.cpp)
