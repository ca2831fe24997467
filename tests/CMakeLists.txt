find_package(doctest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support OBJECT ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC millrace::millrace doctest::doctest)
target_compile_definitions(test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
set_property(SOURCE support/files.cpp support/stored.cpp
             PROPERTY COMPILE_DEFINITIONS MILLRACE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
millrace_own_target(test_support)

file(GLOB sql_support_sources CONFIGURE_DEPENDS support/sql/*.cpp)
add_library(test_sql_support OBJECT ${sql_support_sources})
target_link_libraries(test_sql_support PUBLIC test_support millrace::sql)
target_compile_options(test_sql_support PRIVATE -O0)
millrace_own_target(test_sql_support)

# Each folder of *_test.cpp files is one doctest program, test_FOLDER. They are compiled without optimisation, which
# takes a third of the time; the libraries under test keep theirs.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM suites REPLACE "/.*" "")
list(REMOVE_DUPLICATES suites)
if(NOT TARGET millrace::portable)
  list(REMOVE_ITEM suites portable submission)
endif()
add_custom_target(unit_tests)
foreach(suite ${suites})
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  millrace_program(test_${suite} ${sources})
  target_link_libraries(test_${suite} PRIVATE test_support)
  if(suite MATCHES ^sql)
    target_link_libraries(test_${suite} PRIVATE test_sql_support)
  endif()
  target_compile_options(test_${suite} PRIVATE -O0)
  include(${suite}/extra.cmake OPTIONAL)
  add_dependencies(unit_tests test_${suite})
  add_test(NAME ${suite} COMMAND test_${suite})
  set_tests_properties(${suite} PROPERTIES TIMEOUT 600 LABELS ${suite})
endforeach()

millrace_program(test_query_runner e2e/differential/runner.cpp support/memory_files.cpp)
target_link_libraries(test_query_runner PRIVATE test_sql_support)

if(TARGET millrace::database)
  millrace_program(test_database_write_program database_write/main.cpp)
  target_link_libraries(test_database_write_program PRIVATE millrace::database)
  target_compile_options(test_database_write_program PRIVATE -O0)
endif()

millrace_program(test_planted_race race/planted_race.cpp)
add_dependencies(unit_tests test_planted_race)
add_test(NAME lanes_run_together COMMAND test_planted_race sound)
set_tests_properties(lanes_run_together PROPERTIES TIMEOUT 60 LABELS planted_race)
if(MILLRACE_SANITIZE MATCHES thread)
  add_test(NAME planted_race_is_caught COMMAND test_planted_race racy)
  set_tests_properties(planted_race_is_caught PROPERTIES TIMEOUT 60 LABELS planted_race
                       PASS_REGULAR_EXPRESSION "ThreadSanitizer: data race")
  get_directory_property(all_tests TESTS)
  set_tests_properties(${all_tests} PROPERTIES
    ENVIRONMENT TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/race/suppressions.txt)
endif()

add_subdirectory(fuzz)
