include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/millrace)
get_property(libraries DIRECTORY PROPERTY MILLRACE_LIBRARIES)

install(TARGETS millrace ${libraries} EXPORT millrace INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${MILLRACE_HEADER_FOLDERS} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/millrace
        FILES_MATCHING PATTERN *.hpp)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(EXPORT millrace NAMESPACE millrace:: FILE Libraries.cmake DESTINATION ${package_dir})

write_basic_package_version_file(millrace-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/millrace-config.cmake cmake/Dependencies.cmake ${PROJECT_BINARY_DIR}/millrace-config-version.cmake
        DESTINATION ${package_dir})
