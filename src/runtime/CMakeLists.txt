bromide_module(runtime USES support LINKS Threads::Threads ${CMAKE_DL_LIBS})
