# find_package(kiln) gives the target kiln::kiln and, if the component dist is installed, kiln::dist.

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

include(${CMAKE_CURRENT_LIST_DIR}/kilnDistTargets.cmake OPTIONAL)
foreach(kiln_component IN LISTS kiln_FIND_COMPONENTS)
  if(TARGET kiln::${kiln_component})
    set(kiln_${kiln_component}_FOUND TRUE)
  elseif(kiln_FIND_REQUIRED_${kiln_component})
    set(kiln_FOUND FALSE)
    set(kiln_NOT_FOUND_MESSAGE "This Kiln has no component ${kiln_component}; dist needs Open MPI.")
  endif()
endforeach()
