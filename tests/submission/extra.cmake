target_link_libraries(test_submission PRIVATE millrace::portable)
# tests/services/test_submission.py runs this one.
millrace_program(test_submission_program submission/program/main.cpp)
target_link_libraries(test_submission_program PRIVATE millrace::portable)
target_compile_options(test_submission_program PRIVATE -O0)
add_dependencies(test_submission test_submission_program)
