# millrace::portable, and millrace::beam_protocol: the code that protoc makes of the .proto files in Beam's jars.
set(MILLRACE_BEAM_JARS "" CACHE PATH "A folder with Beam's beam-model-*.jar; by default, where tools/jars.py puts them")

set(jar_folder ${MILLRACE_BEAM_JARS})
if(NOT jar_folder)
  set(cache "$ENV{XDG_CACHE_HOME}")
  if(NOT cache)
    set(cache $ENV{HOME}/.cache)
  endif()
  file(SHA256 ${PROJECT_SOURCE_DIR}/tools/runners/protocol/pom.xml pom_hash)
  string(SUBSTRING ${pom_hash} 0 12 pom_hash)
  set(jar_folder ${cache}/millrace/jars/protocol-${pom_hash})
endif()
file(GLOB jars CONFIGURE_DEPENDS ${jar_folder}/beam-model-*.jar)
find_program(MILLRACE_PROTOC protoc)
find_program(MILLRACE_GRPC_PLUGIN grpc_cpp_plugin)
if(NOT (grpc_FOUND AND MILLRACE_PROTOC AND MILLRACE_GRPC_PLUGIN AND jars))
  message(STATUS "millrace::portable is left out: it needs gRPC 1.51 or later, protoc, grpc_cpp_plugin and Beam's "
                 "protocol files. `./run fetch protocol` gets them all")
  return()
endif()

set(generated ${PROJECT_BINARY_DIR}/beam)
foreach(jar ${jars})
  file(ARCHIVE_EXTRACT INPUT ${jar} DESTINATION ${generated} PATTERNS *.proto)
endforeach()

set(services fn_execution/v1/beam_fn_api fn_execution/v1/beam_provision_api job_management/v1/beam_artifact_api
             job_management/v1/beam_job_api)
set(messages ${services} pipeline/v1/beam_runner_api pipeline/v1/endpoints pipeline/v1/metrics
             pipeline/v1/standard_window_fns)
list(TRANSFORM services PREPEND org/apache/beam/model/)
list(TRANSFORM messages PREPEND org/apache/beam/model/)
list(TRANSFORM services APPEND .proto OUTPUT_VARIABLE service_protos)
list(TRANSFORM messages APPEND .proto OUTPUT_VARIABLE message_protos)
list(TRANSFORM messages REPLACE .+ ${generated}/\\0.pb.cc OUTPUT_VARIABLE sources)
list(TRANSFORM messages REPLACE .+ ${generated}/\\0.pb.h OUTPUT_VARIABLE headers)
list(TRANSFORM services REPLACE .+ ${generated}/\\0.grpc.pb.h OUTPUT_VARIABLE service_headers)
add_custom_command(
  OUTPUT ${sources} ${headers} ${service_headers}
  COMMAND ${MILLRACE_PROTOC} --cpp_out=code_size:. ${message_protos}
  COMMAND ${MILLRACE_PROTOC} --grpc_out=. --plugin=protoc-gen-grpc=${MILLRACE_GRPC_PLUGIN} ${service_protos}
  DEPENDS ${jars} ${MILLRACE_PROTOC} ${MILLRACE_GRPC_PLUGIN}
  WORKING_DIRECTORY ${generated}
  COMMENT "Generating Beam's protocol code"
  VERBATIM)
add_custom_target(millrace_beam_headers DEPENDS ${headers} ${service_headers})

# The services share most of their templates, so together they compile in the time of one.
list(TRANSFORM services REPLACE .+ "#include <\\0.grpc.pb.cc>\n" OUTPUT_VARIABLE includes)
list(JOIN includes "" includes)
file(CONFIGURE OUTPUT ${generated}/services.cc CONTENT "${includes}")

# Not optimised: elements travel as a few large strings, and libprotobuf does the parsing.
add_library(millrace_beam_protocol STATIC ${sources} ${generated}/services.cc)
add_library(millrace::beam_protocol ALIAS millrace_beam_protocol)
add_dependencies(millrace_beam_protocol millrace_beam_headers)
set_target_properties(millrace_beam_protocol PROPERTIES EXPORT_NAME beam_protocol POSITION_INDEPENDENT_CODE ON
                                                        CXX_EXTENSIONS OFF)
millrace_list_library(millrace_beam_protocol)
target_compile_features(millrace_beam_protocol PUBLIC cxx_std_20)
target_compile_options(millrace_beam_protocol PRIVATE -O0 -g0 -w -ffunction-sections)
target_include_directories(millrace_beam_protocol SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
target_link_libraries(millrace_beam_protocol PUBLIC millrace::grpc)
if(MILLRACE_SANITIZE MATCHES thread)
  # That macro changes the layout of messages, and libprotobuf was compiled without it.
  target_compile_options(millrace_beam_protocol INTERFACE -U__SANITIZE_THREAD__)
endif()

millrace_library(portable
  FOLDERS engine/portable
  REGISTERS millrace_register_portable
  PUBLIC millrace::engine millrace::beam_protocol
  PRIVATE PkgConfig::xxhash nlohmann_json::nlohmann_json Threads::Threads ${CMAKE_DL_LIBS})

# It needs only glibc to run.
if(MILLRACE_BUILD_CLI)
  set(sources boot.cpp boot_child.cpp channel.cpp child_process.cpp sha256.cpp)
  list(TRANSFORM sources PREPEND engine/portable/)
  add_executable(millrace-boot cli/boot/main.cpp ${sources})
  set_target_properties(millrace-boot PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_include_directories(millrace-boot PRIVATE ${MILLRACE_INCLUDE_DIR})
  target_link_libraries(millrace-boot PRIVATE millrace::beam_protocol)
  target_link_options(millrace-boot PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections)
  millrace_own_target(millrace-boot)
  if(MILLRACE_INSTALL)
    include(GNUInstallDirs)
    install(TARGETS millrace-boot OPTIONAL)
  endif()
endif()
