target_link_libraries(test_regex PRIVATE PkgConfig::pcre2)
