target_compile_definitions(test_sql_language PRIVATE MILLRACE_SQL_CASES="${CMAKE_CURRENT_LIST_DIR}/cases")
