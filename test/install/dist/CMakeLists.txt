cmake_minimum_required(VERSION 3.16)
project(consumer LANGUAGES CXX)

find_package(kiln 0.1 REQUIRED COMPONENTS dist)
add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE kiln::dist)
