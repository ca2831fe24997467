target_compile_definitions(test_sql_planner PRIVATE MILLRACE_PLANS="${CMAKE_CURRENT_LIST_DIR}/plans.txt")
