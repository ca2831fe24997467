if(TARGET table_export)
  add_dependencies(bench_database table_export)
endif()
