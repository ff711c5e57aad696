bromide_module(support LINKS Threads::Threads ${CMAKE_DL_LIBS})
