target_link_libraries(test_kafka_write PRIVATE millrace::kafka PkgConfig::rdkafka)
# tests/services/test_kafka_write.py runs this one.
millrace_program(test_kafka_write_program kafka_write/program/main.cpp)
target_link_libraries(test_kafka_write_program PRIVATE millrace::kafka)
target_compile_options(test_kafka_write_program PRIVATE -O0)
add_dependencies(test_kafka_write test_kafka_write_program)
