# Installs the build in BUILD, moves the install, and uses it as a user would, with the compiler
# CXX and its FLAGS, in the folder WORK.

# Runs a command that must succeed, and sets `output`.
function(run)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE status OUTPUT_VARIABLE output
                  ERROR_VARIABLE errors OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(NOT status EQUAL 0)
    list(JOIN ARGN " " command)
    message(FATAL_ERROR "${command}: ${status}\n${output}\n${errors}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

function(build_project source binary)
  run(${CMAKE_COMMAND} -S ${source} -B ${binary} -G ${GENERATOR} -DCMAKE_PREFIX_PATH=${prefix}
      -DCMAKE_CXX_COMPILER=${CXX} "-DCMAKE_CXX_FLAGS=${FLAGS}")
  run(${CMAKE_COMMAND} --build ${binary})
endfunction()

function(expect_sum_of_squares)
  run(${CMAKE_COMMAND} -E env KILN_DEVICE=cpu ${ARGN})
  if(NOT output STREQUAL "30")
    message(FATAL_ERROR "${ARGN} printed '${output}', not 30")
  endif()
endfunction()

set(prefix ${WORK}/moved)
set(libdir ${prefix}/${LIBDIR})
set(consumer ${CMAKE_CURRENT_LIST_DIR}/consumer)
file(REMOVE_RECURSE ${WORK})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${WORK}/installed)
file(RENAME ${WORK}/installed ${prefix})

# The command, which must use the library that was moved with it.
run(${CMAKE_COMMAND} -E env KILN_DEVICE=cpu --unset=LD_LIBRARY_PATH ${prefix}/bin/kiln run
    ${CMAKE_CURRENT_LIST_DIR}/../../examples/kir/collatz.kir)
if(NOT output MATCHES " 111 ")
  message(FATAL_ERROR "The command printed '${output}'")
endif()

# The CMake package.
build_project(${consumer} ${WORK}/cmake)
expect_sum_of_squares(${WORK}/cmake/consumer)

# An application with a library that defines an operation. Its second run compiles nothing.
build_project(${CMAKE_CURRENT_LIST_DIR}/extension ${WORK}/extension)
foreach(compiled "[1-9][0-9]*" 0)
  run(${CMAKE_COMMAND} -E env KILN_DEVICE=cpu KILN_CACHE_DIR=${WORK}/kernels
      ${WORK}/extension/application)
  if(NOT output MATCHES "^sum 36, no GPU library, on every device, compiled ${compiled}$")
    message(FATAL_ERROR "The application printed '${output}'")
  endif()
endforeach()

# The pkg-config file, with the other compiler unless FLAGS may tie the library to its own.
if(FLAGS)
  set(CLANG ${CXX})
endif()
run(${CMAKE_COMMAND} -E env PKG_CONFIG_PATH=${libdir}/pkgconfig pkg-config --cflags --libs kiln)
separate_arguments(flags UNIX_COMMAND "${FLAGS} ${output}")
run(${CLANG} -std=c++20 ${consumer}/main.cpp ${flags} -o ${WORK}/consumer)
expect_sum_of_squares(LD_LIBRARY_PATH=${libdir} ${WORK}/consumer)

# The component dist, both ways. Neither needs MPI's headers or flags.
if(DIST)
  set(alone OMPI_MCA_pml=ob1 OMPI_MCA_btl=self OMPI_MCA_oob_tcp_if_include=lo
      LSAN_OPTIONS=detect_leaks=0)
  build_project(${CMAKE_CURRENT_LIST_DIR}/dist ${WORK}/dist)
  expect_sum_of_squares(${alone} ${WORK}/dist/consumer)
  run(${CMAKE_COMMAND} -E env PKG_CONFIG_PATH=${libdir}/pkgconfig pkg-config --libs kiln-dist)
  separate_arguments(flags UNIX_COMMAND "${FLAGS} ${output}")
  run(${CXX} ${WORK}/dist/CMakeFiles/consumer.dir/main.cpp.o ${flags} -o ${WORK}/dist-consumer)
  expect_sum_of_squares(${alone} LD_LIBRARY_PATH=${libdir} ${WORK}/dist-consumer)
endif()

# No public header reaches a back end's headers, even through another.
file(GLOB headers ${prefix}/include/kiln/*.hpp)
run(${CXX} -std=c++20 -I${prefix}/include -x c++ -M ${headers})
string(REPLACE ${prefix} "" output "${output}")
if(output MATCHES "[^ ]*/(llvm/|llvm-c/|CL/|cuda[a-z_]*\\.h|nvrtc\\.h|mpi\\.h|fmt/)[^ ]*")
  message(FATAL_ERROR "A public header includes ${CMAKE_MATCH_0}")
endif()

# As a subproject, which checks itself while it is configured.
get_filename_component(source ${CMAKE_CURRENT_LIST_DIR}/../.. ABSOLUTE)
run(${CMAKE_COMMAND} -E env --unset=CMAKE_BUILD_TYPE --unset=CMAKE_CXX_COMPILER_LAUNCHER
    ${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/subproject -B ${WORK}/subproject -G ${GENERATOR}
    -DREPOSITORY=${source} -DFETCHCONTENT_SOURCE_DIR_KILN=${source})

# PoCL and Oclgrind load other LLVMs, which must not find the symbols of this one.
run(nm --dynamic --defined-only --just-symbols ${libdir}/libkiln.so)
string(REGEX REPLACE "\n_Z(NK?|T[ISV]N)4kiln[^\n]*" "" others "\n${output}")
if(NOT output OR others)
  message(FATAL_ERROR "libkiln must export its own symbols alone: ${others}")
endif()
