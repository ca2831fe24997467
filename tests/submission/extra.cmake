target_link_libraries(test_submission PRIVATE millrace::portable)
# tests/services/test_submission.py and test_dataflow.py run this one.
millrace_program(test_submission_program submission/program/main.cpp)
millrace_link_optional_parts(test_submission_program)
target_compile_options(test_submission_program PRIVATE -O0)
add_dependencies(test_submission test_submission_program)
