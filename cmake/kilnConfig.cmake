# find_package(kiln) gives the target kiln::kiln.

find_path(KILN_HANA_INCLUDE_DIR boost/hana/tuple.hpp)
mark_as_advanced(KILN_HANA_INCLUDE_DIR)
if(NOT KILN_HANA_INCLUDE_DIR)
  set(kiln_FOUND FALSE)
  set(kiln_NOT_FOUND_MESSAGE "Kiln's headers need Boost.Hana (the package libboost-dev).")
  return()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/kilnTargets.cmake)
set_property(TARGET kiln::kiln APPEND PROPERTY
             INTERFACE_INCLUDE_DIRECTORIES ${KILN_HANA_INCLUDE_DIR})
