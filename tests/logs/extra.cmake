target_link_libraries(test_logs PRIVATE cctz::cctz)
