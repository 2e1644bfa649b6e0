# The install: headers, the library, a CMake package and a pkg-config file. It may be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/kiln)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME kiln)
install(TARGETS kiln EXPORT kiln INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/kiln TYPE INCLUDE PATTERN dist.hpp EXCLUDE)
install(EXPORT kiln NAMESPACE kiln:: FILE kilnTargets.cmake DESTINATION ${package_dir})

write_basic_package_version_file(kilnConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/kilnConfig.cmake ${PROJECT_BINARY_DIR}/kilnConfigVersion.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_include
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/kiln.pc.in kiln.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/kiln.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES LICENSE TYPE DOC)

# A component of its own, so that only its package needs Open MPI.
if(TARGET kiln_dist)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME kiln_dist)
  install(TARGETS kiln_dist EXPORT kiln_dist)
  install(FILES include/kiln/dist.hpp DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/kiln)
  install(EXPORT kiln_dist NAMESPACE kiln:: FILE kilnDistTargets.cmake DESTINATION ${package_dir})
  configure_file(cmake/kiln-dist.pc.in kiln-dist.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/kiln-dist.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME kiln)
endif()
