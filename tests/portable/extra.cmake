target_link_libraries(test_portable PRIVATE millrace::portable millrace::sql)
# tests/services/test_model_suite.py runs this one.
file(GLOB suite_sources CONFIGURE_DEPENDS portable/suite/*.cpp)
millrace_program(test_model_suite ${suite_sources})
target_link_libraries(test_model_suite PRIVATE millrace::portable millrace::sql)
target_compile_options(test_model_suite PRIVATE -O0)
