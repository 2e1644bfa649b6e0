cmake_minimum_required(VERSION 3.16)
project(extension LANGUAGES CXX)

find_package(kiln 0.1 REQUIRED)
add_library(cube SHARED cube.cpp)
target_link_libraries(cube PUBLIC kiln::kiln)
add_executable(application application.cpp)
target_link_libraries(application PRIVATE cube)
