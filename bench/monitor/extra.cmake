# The programs that make its input belong to benchmarks that are defined later, which CMake allows.
add_dependencies(bench_monitor bench_wordcount_zipf_text bench_sql_data)
foreach(program wordcount millrace_cli)
  if(TARGET ${program})
    add_dependencies(bench_monitor ${program})
  endif()
endforeach()
