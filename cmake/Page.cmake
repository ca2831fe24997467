# Puts the dashboard's files into the engine's library, behind engine/monitor/page.hpp. An edit of one configures anew.
file(GLOB page_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/engine/monitor/page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})

set(page_source ${PROJECT_BINARY_DIR}/generated/page.cpp)
file(WRITE ${page_source}.new "#include <millrace/engine/monitor/page.hpp>\n\n"
     "std::optional<std::string_view> millrace::monitor::page_file(std::string_view name) {\n")
foreach(path ${page_files})
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  file(APPEND ${page_source}.new "  if (name == \"${name}\") return R\"end_of_file(${text})end_of_file\";\n")
endforeach()
file(APPEND ${page_source}.new "  return std::nullopt;\n}\n")
file(COPY_FILE ${page_source}.new ${page_source} ONLY_IF_DIFFERENT)
target_sources(millrace_engine PRIVATE ${page_source})
