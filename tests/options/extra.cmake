# tests/e2e/test_main.py runs this one.
millrace_program(test_main_program options/program/main.cpp)
target_compile_options(test_main_program PRIVATE -O0)
add_dependencies(test_options test_main_program)
