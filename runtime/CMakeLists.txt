find_package(Threads REQUIRED GLOBAL)
accsh_stage(runtime accsh_support Threads::Threads ${CMAKE_DL_LIBS})
