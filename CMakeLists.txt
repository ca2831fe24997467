cmake_minimum_required(VERSION 3.25)
project(millrace VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "The Apache Beam model as a C++20 stream-processing engine")

option(MILLRACE_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(MILLRACE_BUILD_CLI "Build the millrace program" ${PROJECT_IS_TOP_LEVEL})
option(MILLRACE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MILLRACE_BUILD_BENCHMARKS "Build the benchmark programs" ${PROJECT_IS_TOP_LEVEL})
option(MILLRACE_PORTABLE "Build the runners for Flink, Spark and others, if their libraries are found" ON)
option(MILLRACE_INSTALL "Generate the install rules" ${PROJECT_IS_TOP_LEVEL})
option(MILLRACE_WERROR "Treat compiler warnings as errors" OFF)
set(MILLRACE_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

millrace_library(windowing FOLDERS windowing PRIVATE cctz::cctz)
millrace_library(engine
  FOLDERS engine EXCEPT engine/sql engine/portable
  PUBLIC millrace::windowing Boost::headers fmt::fmt
  PRIVATE TBB::tbb Threads::Threads spdlog::spdlog nlohmann_json::nlohmann_json simdjson::simdjson hwy::hwy
          PkgConfig::pcre2 PkgConfig::xxhash cctz::cctz ${CMAKE_DL_LIBS})
target_link_libraries(millrace_engine PRIVATE PkgConfig::utf8proc)
include(cmake/Page.cmake)
# The loops that are left scalar there are gathers, which the compiler's vectoriser makes several times slower.
set_source_files_properties(engine/state/key_kernels.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)
set_source_files_properties(engine/runtime/lane_pool.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
millrace_library(connectors
  FOLDERS connectors/filesystems connectors/formats connectors/nexmark connectors/tail connectors/text
  PUBLIC millrace::engine
  PRIVATE PkgConfig::utf8proc PkgConfig::isal BZip2::BZip2 PkgConfig::zstd PkgConfig::xxhash simdjson::simdjson hwy::hwy cctz::cctz)
# The vectoriser packs the positions that these find into vectors, one at a time, which is slower than storing them.
set_source_files_properties(connectors/formats/csv_scan.cpp connectors/text/line_scan.cpp
  PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)
millrace_library(sql
  FOLDERS engine/sql
  PUBLIC millrace::engine
  PRIVATE nlohmann_json::nlohmann_json simdjson::simdjson PkgConfig::utf8proc PkgConfig::xxhash cctz::cctz)
millrace_library(tables
  FOLDERS connectors/tables
  PUBLIC millrace::sql millrace::connectors
  PRIVATE cctz::cctz)

if(MILLRACE_PORTABLE)
  include(cmake/Portable.cmake)
endif()

if(curl_FOUND)
  millrace_library(http FOLDERS connectors/http PUBLIC millrace::engine)
  target_include_directories(millrace_http SYSTEM PRIVATE ${curl_INCLUDE_DIRS})
endif()

if(libpq_FOUND AND curl_FOUND)
  millrace_library(database
    FOLDERS connectors/database
    PUBLIC millrace::connectors millrace::http
    PRIVATE PkgConfig::xxhash Threads::Threads simdjson::simdjson)
  target_include_directories(millrace_database SYSTEM PRIVATE ${libpq_INCLUDE_DIRS})
  millrace_library(database_table FOLDERS connectors/database_table PUBLIC millrace::database millrace::tables)
else()
  message(STATUS "millrace::database is left out: it needs libpq and libcurl")
endif()

if(curl_FOUND AND crypto_FOUND)
  millrace_library(cloud
    FOLDERS connectors/cloud
    REGISTERS millrace_cloud_is_registered
    PUBLIC millrace::connectors millrace::http
    PRIVATE PkgConfig::isal Threads::Threads nlohmann_json::nlohmann_json simdjson::simdjson)
  target_include_directories(millrace_cloud SYSTEM PRIVATE ${crypto_INCLUDE_DIRS})
else()
  message(STATUS "millrace::cloud is left out: it needs the headers of libcurl and OpenSSL 3")
endif()

if(TARGET millrace::portable AND TARGET millrace::cloud)
  millrace_library(dataflow
    FOLDERS connectors/dataflow
    REGISTERS millrace_dataflow_is_registered
    PUBLIC millrace::portable millrace::cloud
    PRIVATE Threads::Threads nlohmann_json::nlohmann_json)
  set_source_files_properties(connectors/dataflow/submission.cpp
    PROPERTIES COMPILE_DEFINITIONS MILLRACE_VERSION="${PROJECT_VERSION}")
endif()

if(rdkafka_FOUND AND curl_FOUND)
  millrace_library(kafka
    FOLDERS connectors/kafka
    PUBLIC millrace::connectors
    PRIVATE PkgConfig::rdkafka PkgConfig::xxhash Threads::Threads nlohmann_json::nlohmann_json millrace::http)
  millrace_library(kafka_table FOLDERS connectors/kafka_table PUBLIC millrace::kafka millrace::tables)
else()
  message(STATUS "millrace::kafka is left out: it needs librdkafka 2.0.2 or later, and libcurl")
endif()

add_library(millrace INTERFACE)
add_library(millrace::millrace ALIAS millrace)
target_link_libraries(millrace INTERFACE millrace::connectors)

if(MILLRACE_INSTALL)
  include(cmake/Install.cmake)
endif()
if(MILLRACE_BUILD_CLI)
  add_subdirectory(cli)
endif()
if(PROJECT_IS_TOP_LEVEL AND TARGET millrace_manual)
  include(cmake/Package.cmake)
endif()
if(MILLRACE_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(MILLRACE_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(MILLRACE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
