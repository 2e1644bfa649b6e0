# Takes Kiln in from the git URL in REPOSITORY, or the folder in FETCHCONTENT_SOURCE_DIR_KILN.
cmake_minimum_required(VERSION 3.25)
project(parent LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(kiln GIT_REPOSITORY "${REPOSITORY}" GIT_TAG main)
FetchContent_MakeAvailable(kiln)
add_executable(consumer ../consumer/main.cpp)
target_link_libraries(consumer PRIVATE kiln::kiln)

foreach(setting BUILD_TESTING CMAKE_BUILD_TYPE CMAKE_CXX_STANDARD CMAKE_CXX_COMPILER_LAUNCHER
                CMAKE_POSITION_INDEPENDENT_CODE CMAKE_MODULE_PATH CPACK_GENERATOR KILN_INSTALL)
  if(${setting})
    message(FATAL_ERROR "Kiln set its parent's ${setting} to ${${setting}}")
  endif()
endforeach()
foreach(property INTERFACE_COMPILE_OPTIONS INTERFACE_COMPILE_DEFINITIONS INTERFACE_LINK_OPTIONS
                 INTERFACE_LINK_LIBRARIES)
  get_target_property(value kiln::kiln ${property})
  if(value)
    message(FATAL_ERROR "kiln::kiln imposes ${value}")
  endif()
endforeach()
get_directory_property(folders DIRECTORY ${kiln_SOURCE_DIR} SUBDIRECTORIES)
if(NOT folders STREQUAL ${kiln_SOURCE_DIR}/lib)
  message(FATAL_ERROR "Kiln builds more than its libraries: ${folders}")
endif()
