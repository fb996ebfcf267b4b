find_package(rapidcheck REQUIRED)

add_executable(property_tests data_model_test.cpp)
target_link_libraries(property_tests PRIVATE accsh_engine accsh_simt rapidcheck Catch2::Catch2WithMain)
accsh_optimize_less(property_tests -O0)
add_test(NAME unit/properties COMMAND property_tests)
set_tests_properties(unit/properties PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=400")
