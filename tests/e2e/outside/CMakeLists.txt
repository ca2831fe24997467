# A user's project. Tests copy it out of the checkout, with the sources of these examples beside it.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)

if(MILLRACE_URL)
  include(FetchContent)
  FetchContent_Declare(millrace GIT_REPOSITORY ${MILLRACE_URL} GIT_TAG main)
  FetchContent_MakeAvailable(millrace)
else()
  find_package(millrace 0.1 REQUIRED)
endif()

add_executable(wordcount wordcount.cpp)
target_link_libraries(wordcount PRIVATE millrace::millrace)

add_executable(sql_filter EXCLUDE_FROM_ALL sql_filter.cpp)
target_link_libraries(sql_filter PRIVATE millrace::millrace millrace::sql)

# With every optional library, to show that each can be linked.
add_executable(kafka_windowed_count EXCLUDE_FROM_ALL kafka_windowed_count.cpp)
foreach(part kafka cloud database portable dataflow)
  target_link_libraries(kafka_windowed_count PRIVATE $<TARGET_NAME_IF_EXISTS:millrace::${part}>)
endforeach()
