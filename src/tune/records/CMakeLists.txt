find_package(SQLite3 REQUIRED)
find_package(nlohmann_json REQUIRED)
bromide_module(tune_records USES autoschedule
  LINKS SQLite::SQLite3 nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# The JSON library is slow to optimise further.
set_source_files_properties(json_forms.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O1>)
