target_compile_definitions(test_sql_functions PRIVATE MILLRACE_CASES_DIR="${CMAKE_CURRENT_LIST_DIR}/cases")
