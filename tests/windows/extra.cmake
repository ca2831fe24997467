find_package(yaml-cpp REQUIRED)
target_link_libraries(test_windows PRIVATE yaml-cpp)
