# The Debian package, which `./run package` makes of all that is installed.

get_property(libraries DIRECTORY PROPERTY MILLRACE_LIBRARIES)
add_custom_target(package_contents)
add_dependencies(package_contents ${libraries} millrace_cli millrace_manual)
if(TARGET millrace-boot)
  add_dependencies(package_contents millrace-boot)
endif()

# What find_package(millrace) needs is recommended, so that a machine which only runs the program can do without.
file(STRINGS cmake/packages.txt development REGEX "-dev +(build|kafka|portable|cloud|database)$")
list(TRANSFORM development REPLACE " .*" "")
list(REMOVE_DUPLICATES development)
list(REMOVE_ITEM development libedit-dev)
list(JOIN development ", " development)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, cmake, make, pkgconf, ${development}")

# dpkg-shlibdeps finds the libraries that are linked. It sees neither those that are loaded on first use, nor data.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcurl4, libpq5, libssl3, ca-certificates, tzdata")

set(CPACK_GENERATOR DEB)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_PACKAGE_CONTACT "The Millrace project")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The millrace program runs SQL over files, logs, Kafka topics and databases. The\nheaders, static libraries and CMake files build pipelines into programs of your own.")
set(CPACK_STRIP_FILES ON)
include(CPack)
