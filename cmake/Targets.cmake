# Headers stand beside their sources; these links let them be included as <millrace/engine/...>.
set(MILLRACE_HEADER_FOLDERS windowing engine connectors)
set(MILLRACE_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${MILLRACE_INCLUDE_DIR}/millrace)
foreach(folder ${MILLRACE_HEADER_FOLDERS})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${MILLRACE_INCLUDE_DIR}/millrace/${folder} SYMBOLIC)
endforeach()

# The warnings and sanitizers of everything that this project compiles.
function(millrace_own_target target)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow -Wno-missing-field-initializers
                                           $<$<BOOL:${MILLRACE_WERROR}>:-Werror>)
  if(MILLRACE_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${MILLRACE_SANITIZE} -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${MILLRACE_SANITIZE})
  endif()
endfunction()

# A library is installed with the others. As part of another project, it is built only if that uses it.
function(millrace_list_library target)
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT MILLRACE_INSTALL)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  set_property(DIRECTORY APPEND PROPERTY MILLRACE_LIBRARIES ${target})
endfunction()

# millrace::NAME, a static library of every source under FOLDERS but not under EXCEPT. A library that makes
# itself known when a program starts names the C symbol that REGISTERS it, so that the linker keeps that.
function(millrace_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "REGISTERS" "EXCEPT;FOLDERS;PUBLIC;PRIVATE")
  list(TRANSFORM arg_FOLDERS APPEND /*.cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${arg_FOLDERS})
  foreach(folder ${arg_EXCEPT})
    list(FILTER sources EXCLUDE REGEX "/${folder}/")
  endforeach()
  add_library(millrace_${name} STATIC ${sources})
  add_library(millrace::${name} ALIAS millrace_${name})
  set_target_properties(millrace_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  millrace_list_library(millrace_${name})
  # A project that names no build type still gets a fast engine.
  target_compile_options(millrace_${name} PRIVATE -fno-semantic-interposition $<$<CONFIG:>:-O2>)
  target_compile_features(millrace_${name} PUBLIC cxx_std_20)
  target_include_directories(millrace_${name} PUBLIC $<BUILD_INTERFACE:${MILLRACE_INCLUDE_DIR}>)
  target_link_libraries(millrace_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  if(arg_REGISTERS)
    target_link_options(millrace_${name} INTERFACE LINKER:--undefined=${arg_REGISTERS})
  endif()
  millrace_own_target(millrace_${name})
endfunction()

# A program in bin/.
function(millrace_program name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(${name} PRIVATE millrace::millrace)
  millrace_own_target(${name})
endfunction()

# Lets a program use every runner and file system whose libraries were found.
function(millrace_link_optional_parts target)
  foreach(part portable cloud dataflow)
    target_link_libraries(${target} PRIVATE $<TARGET_NAME_IF_EXISTS:millrace::${part}>)
  endforeach()
endfunction()
