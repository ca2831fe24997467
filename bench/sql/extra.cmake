if(TARGET millrace_cli)
  add_dependencies(bench_sql millrace_cli)
endif()
