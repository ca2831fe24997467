# tests/e2e/test_chaos.py runs this one.
millrace_program(test_chaos_program sinks/program/main.cpp)
target_compile_options(test_chaos_program PRIVATE -O0)
add_dependencies(test_sinks test_chaos_program)
