# What CPack makes: one tarball, and the Debian packages kiln and kiln-dist.

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_CONTACT "The Kiln maintainers")
set(CPACK_PACKAGE_FILE_NAME kiln-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/lib)

# dpkg-shlibdeps sees neither what the headers include nor what is opened at run time.
set(CPACK_DEBIAN_KILN_PACKAGE_NAME kiln)
set(CPACK_DEBIAN_KILN_PACKAGE_DEPENDS libboost-dev)
set(CPACK_DEBIAN_KILN_PACKAGE_RECOMMENDS "libdnnl3 | libdnnl2, libopenblas0-openmp")
set(CPACK_DEBIAN_KILN_PACKAGE_SUGGESTS "kiln-dist, ocl-icd-libopencl1")
set(CPACK_DEBIAN_KILN_DESCRIPTION "The library, its headers and the kiln command.")

set(CPACK_DEBIAN_KILN_DIST_PACKAGE_NAME kiln-dist)
set(CPACK_DEBIAN_KILN_DIST_PACKAGE_DEPENDS "kiln (= ${PROJECT_VERSION}), openmpi-bin")
set(CPACK_DEBIAN_KILN_DIST_DESCRIPTION "Kiln's tensors across processes, on Open MPI and NCCL.")

include(CPack)
