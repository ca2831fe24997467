# A user's project. The test copies it out of the checkout, with examples/wordcount/main.cpp beside it.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)

if(MILLRACE_URL)
  include(FetchContent)
  FetchContent_Declare(millrace GIT_REPOSITORY ${MILLRACE_URL} GIT_TAG main)
  FetchContent_MakeAvailable(millrace)
else()
  find_package(millrace 0.1 REQUIRED)
endif()

add_executable(wordcount main.cpp)
target_link_libraries(wordcount PRIVATE millrace::millrace)

if(EXAMPLES)
  add_executable(sql_filter ${EXAMPLES}/sql_filter/main.cpp)
  target_link_libraries(sql_filter PRIVATE millrace::millrace millrace::sql)
  add_executable(kafka_windowed_count ${EXAMPLES}/kafka_windowed_count/main.cpp)
  target_link_libraries(kafka_windowed_count PRIVATE millrace::kafka)
endif()
