if(TARGET millrace_cli)
  add_dependencies(bench_nexmark millrace_cli)
endif()
