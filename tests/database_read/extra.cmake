# tests/services/test_postgres_read.py and test_trino_read.py run the cases that need a server.
target_link_libraries(test_database_read PRIVATE millrace::database)
