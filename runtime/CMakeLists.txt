accsh_stage(runtime accsh_support ${CMAKE_DL_LIBS})
