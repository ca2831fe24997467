find_package(Threads REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG)
find_package(TBB REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_package(hwy REQUIRED)
find_package(BZip2 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)

# Debian's cctz comes with neither a CMake nor a pkg-config file.
if(NOT TARGET cctz::cctz)
  find_path(CCTZ_INCLUDE_DIR cctz/time_zone.h REQUIRED)
  find_library(CCTZ_LIBRARY cctz REQUIRED)
  add_library(cctz::cctz UNKNOWN IMPORTED)
  set_target_properties(cctz::cctz PROPERTIES IMPORTED_LOCATION ${CCTZ_LIBRARY}
                                              INTERFACE_INCLUDE_DIRECTORIES ${CCTZ_INCLUDE_DIR})
endif()
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

# Only millrace::kafka needs these. Of libcurl it takes the headers; the library is loaded when a registry is first asked.
pkg_check_modules(rdkafka QUIET IMPORTED_TARGET rdkafka>=2.0.2)
pkg_check_modules(curl QUIET libcurl)
