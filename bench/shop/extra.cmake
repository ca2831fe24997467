if(TARGET millrace_cli)
  add_dependencies(bench_shop millrace_cli)
endif()
