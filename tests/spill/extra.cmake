# tests/e2e/test_memory.py runs this one.
millrace_program(test_memory_program spill/program/main.cpp)
add_dependencies(test_spill test_memory_program)
