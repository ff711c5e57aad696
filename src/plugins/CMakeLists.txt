bromide_module(plugins USES autoschedule text LINKS ${CMAKE_DL_LIBS})
# Built in, it must not answer for a plug-in that links Bromide and lacks the entry point.
set_source_files_properties(root.cpp PROPERTIES
  COMPILE_DEFINITIONS bromide_autoschedule=bromide_autoschedule_root)
