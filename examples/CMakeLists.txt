# Each folder is one program, named after it.
file(GLOB mains CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */main.cpp)
foreach(main ${mains})
  cmake_path(GET main PARENT_PATH name)
  millrace_program(${name} ${main})
endforeach()
