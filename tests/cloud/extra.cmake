target_link_libraries(test_cloud PRIVATE millrace::cloud)
# tests/services/test_buckets.py runs this one.
millrace_program(test_cloud_program cloud/program/main.cpp)
target_link_libraries(test_cloud_program PRIVATE millrace::cloud)
target_compile_options(test_cloud_program PRIVATE -O0)
add_dependencies(test_cloud test_cloud_program)
