find_package(pegtl 3.2 REQUIRED)

accsh_stage(grammar accsh_support)
target_link_libraries(accsh_grammar PRIVATE taocpp::pegtl)
