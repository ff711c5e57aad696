bromide_module(tune_session USES compile text tune_search tune_wire LINKS ${CMAKE_DL_LIBS})
