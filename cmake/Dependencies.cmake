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

# Only millrace::kafka needs this.
pkg_check_modules(rdkafka QUIET IMPORTED_TARGET rdkafka>=2.0.2)
# millrace::http and millrace::cloud take only the headers of these; the libraries are loaded on first use.
pkg_check_modules(curl QUIET libcurl>=7.68)
# Only the headers; the library is loaded by the first connection to PostgreSQL.
pkg_check_modules(libpq QUIET libpq)
pkg_check_modules(crypto QUIET libcrypto>=3)

# Only millrace::portable needs gRPC. Its archives are taken where there are any: loading the thirty shared libraries
# would double the time that a small job takes.
pkg_check_modules(grpc QUIET grpc++_unsecure>=1.51 protobuf)
if(grpc_FOUND AND NOT TARGET millrace::grpc)
  block()
    # The pkg-config files leave out the next three. Of libcrypto only SHA-256 is used.
    set(names ${grpc_STATIC_LIBRARIES} upb address_sorting cares crypto)
    list(REMOVE_DUPLICATES names)
    list(REMOVE_ITEM names atomic dl m pthread rt)
    set(libraries)
    foreach(name ${names})
      unset(library)
      find_library(library NAMES lib${name}.a ${name} HINTS ${grpc_LIBRARY_DIRS} NO_CACHE)
      if(library)
        list(APPEND libraries ${library})
      endif()
    endforeach()
    list(JOIN libraries , libraries)
    add_library(millrace::grpc INTERFACE IMPORTED)
    target_include_directories(millrace::grpc INTERFACE ${grpc_INCLUDE_DIRS})
    target_link_libraries(millrace::grpc INTERFACE $<LINK_GROUP:RESCAN,${libraries}> Threads::Threads)
    # Or librdkafka, libssl and libcurl would call some functions in the program's copies and the rest in the system's.
    # Each has its own option, since mold 1.10 runs out of memory on a list.
    target_link_options(millrace::grpc INTERFACE LINKER:--exclude-libs=libcrypto.a LINKER:--exclude-libs=libz.a)
  endblock()
endif()
