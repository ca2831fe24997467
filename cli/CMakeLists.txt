pkg_check_modules(edit QUIET IMPORTED_TARGET libedit)
if(NOT edit_FOUND)
  message(STATUS "The millrace program is left out: it needs libedit")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp inspect/*.cpp)
millrace_program(millrace_cli ${sources})
set_target_properties(millrace_cli PROPERTIES OUTPUT_NAME millrace)
target_link_libraries(millrace_cli PRIVATE millrace::tables PkgConfig::edit PkgConfig::xxhash)
millrace_link_optional_parts(millrace_cli)
set_source_files_properties(main.cpp PROPERTIES COMPILE_DEFINITIONS MILLRACE_VERSION="${PROJECT_VERSION}")
if(TARGET millrace::kafka_table)
  target_link_libraries(millrace_cli PRIVATE millrace::kafka_table)
  set_source_files_properties(table_types.cpp inspect/positions.cpp PROPERTIES COMPILE_DEFINITIONS MILLRACE_WITH_KAFKA)
endif()
if(TARGET millrace::database_table)
  target_link_libraries(millrace_cli PRIVATE millrace::database_table)
  set_property(SOURCE table_types.cpp APPEND PROPERTY COMPILE_DEFINITIONS MILLRACE_WITH_DATABASES)
endif()
if(MILLRACE_INSTALL)
  install(TARGETS millrace_cli OPTIONAL)
  install(FILES share/millrace.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME millrace)
  install(FILES share/millrace.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions RENAME _millrace)
endif()

# Making the man page runs the program.
if(MILLRACE_INSTALL AND NOT CMAKE_CROSSCOMPILING)
  add_custom_command(
    OUTPUT millrace.1 millrace.1.gz
    COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:millrace_cli> -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}/millrace.1
            -DVERSION=${PROJECT_VERSION} -DDOCDIR=${CMAKE_INSTALL_DOCDIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/share/manual.cmake
    DEPENDS millrace_cli share/manual.cmake share/millrace.1.in
    VERBATIM)
  add_custom_target(millrace_manual ALL DEPENDS millrace.1.gz)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/millrace.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 OPTIONAL)
endif()
