# What find_package(millrace) reads. The libraries are static, so their users need their dependencies too.
include(${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Libraries.cmake)
