target_link_libraries(test_sql_tables PRIVATE millrace::tables)
