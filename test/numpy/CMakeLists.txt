# The comparison with NumPy: kiln-replay, which sees only the public interface, and kiln-numpy, which
# starts the Python side.

file(GLOB sources CONFIGURE_DEPENDS replay/*.cpp)
add_executable(kiln-replay ${sources})
target_link_libraries(kiln-replay PRIVATE kiln::kiln kiln_settings)
target_compile_options(kiln-replay PRIVATE -O0 -g0)
kiln_compile_in_batches(kiln-replay)
set_target_properties(kiln-replay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)

# The first Python on the path may be a virtual environment's, and not the one that has NumPy.
function(kiln_has_numpy verdict python)
  execute_process(COMMAND ${python} -c "import numpy" RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
  if(failed)
    set(${verdict} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(KILN_NUMPY_PYTHON python3 VALIDATOR kiln_has_numpy REQUIRED)

set(command ${PROJECT_BINARY_DIR}/test/kiln-numpy)
file(GENERATE OUTPUT ${command} CONTENT "#!/bin/sh
exec '${KILN_NUMPY_PYTHON}' -B '${CMAKE_CURRENT_SOURCE_DIR}/oracle.py' \\
  --replay '$<TARGET_FILE:kiln-replay>' \"$@\"
" FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
kiln_test(numpy ${command} --seed 1 --programs 40 --jobs 1
  --out ${PROJECT_BINARY_DIR}/Testing/failures)
kiln_test(numpy-oracle ${CMAKE_COMMAND} -E env KILN_REPLAY=$<TARGET_FILE:kiln-replay>
  ${KILN_NUMPY_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/oracle_test.py)
