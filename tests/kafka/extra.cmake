pkg_check_modules(protobuf REQUIRED IMPORTED_TARGET protobuf)
target_link_libraries(test_kafka PRIVATE millrace::kafka PkgConfig::rdkafka PkgConfig::protobuf)
# tests/services/test_kafka_read.py, test_kafka_avro.py and test_connectors_on_a_runner.py run this one.
millrace_program(test_kafka_read_program kafka/program/main.cpp)
target_link_libraries(test_kafka_read_program PRIVATE millrace::kafka)
millrace_link_optional_parts(test_kafka_read_program)
target_compile_options(test_kafka_read_program PRIVATE -O0)
add_dependencies(test_kafka test_kafka_read_program)
