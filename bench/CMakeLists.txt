# Each NAME/PROGRAM.cpp is the program bench_NAME_PROGRAM.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
foreach(source ${sources})
  string(REGEX REPLACE "(.*)/(.*)\\.cpp" "bench_\\1_\\2" name ${source})
  millrace_program(${name} ${source})
  target_link_libraries(${name} PRIVATE hwy::hwy Threads::Threads)
endforeach()
