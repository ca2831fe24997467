# fuzz_NAME, from NAME.cpp. Only the sources that match the patterns are compiled again, by clang and with sanitizers.
# They take the place of the libraries' own objects, and the rest comes from the ordinary build.
add_custom_target(fuzzers)
set(MILLRACE_FUZZ_OPTIMIZATION -O1 CACHE STRING "How the fuzzers' instrumented sources are optimised")

function(millrace_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(fuzzed_${name} OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(fuzzed_${name} PRIVATE millrace::tables)
  target_compile_options(fuzzed_${name} PRIVATE ${MILLRACE_FUZZ_OPTIMIZATION} -gline-tables-only -D_GLIBCXX_ASSERTIONS
                                                -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
  set_target_properties(fuzzed_${name} PROPERTIES
    CXX_COMPILER_LAUNCHER ${CMAKE_CURRENT_SOURCE_DIR}/with_clang CXX_EXTENSIONS OFF EXPORT_COMPILE_COMMANDS OFF)

  millrace_program(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE fuzzed_${name} millrace::tables)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer,address,undefined)
  set_target_properties(fuzz_${name} PROPERTIES
    CXX_LINKER_LAUNCHER ${CMAKE_CURRENT_SOURCE_DIR}/with_clang EXCLUDE_FROM_ALL ON)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

millrace_fuzzer(sql engine/sql/syntax/*.cpp engine/sql/bind/*.cpp engine/sql/optimize/*.cpp engine/sql/session.cpp)
millrace_fuzzer(csv connectors/formats/csv_[hns]*.cpp connectors/formats/csv_reader.cpp
                    connectors/formats/usual_values.cpp connectors/tables/infer_csv.cpp connectors/tables/type_guess.cpp
                    engine/schema/*_text.cpp)
millrace_fuzzer(log connectors/formats/log_*.cpp)
