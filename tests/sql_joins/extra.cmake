target_link_libraries(test_sql_joins PRIVATE millrace::tables)
