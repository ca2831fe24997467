target_link_libraries(bench_kafka_job PRIVATE millrace::kafka)
foreach(program fill latency loop)
  target_link_libraries(bench_kafka_${program} PRIVATE PkgConfig::rdkafka)
endforeach()
