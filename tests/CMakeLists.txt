find_package(doctest REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support OBJECT ${support_sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC millrace::millrace doctest::doctest)
target_compile_definitions(test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
set_property(SOURCE support/files.cpp PROPERTY COMPILE_DEFINITIONS MILLRACE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
millrace_own_target(test_support)

# Each folder of *_test.cpp files is one doctest program, test_FOLDER. They are compiled without optimisation, which
# takes a third of the time; the libraries under test keep theirs.
file(GLOB suites CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.cpp)
list(TRANSFORM suites REPLACE "/.*" "")
list(REMOVE_DUPLICATES suites)
foreach(suite ${suites})
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  millrace_program(test_${suite} ${sources})
  target_link_libraries(test_${suite} PRIVATE test_support)
  target_compile_options(test_${suite} PRIVATE -O0)
  include(${suite}/extra.cmake OPTIONAL)
  add_test(NAME ${suite} COMMAND test_${suite})
  set_tests_properties(${suite} PROPERTIES TIMEOUT 600)
endforeach()
