add_subdirectory(programs)
add_subdirectory(views)

# libFuzzer targets for the readers of users' files. Only clang has libFuzzer, so these targets swap
# it in for the project's compiler. Only the readers are instrumented; the rest is linked as it is.

find_program(KILN_CLANG NAMES clang++-19)
if(KILN_CLANG)
  execute_process(COMMAND ${KILN_CLANG} -print-file-name=libclang_rt.fuzzer-${CMAKE_SYSTEM_PROCESSOR}.a
                  OUTPUT_VARIABLE libfuzzer OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(NOT EXISTS "${libfuzzer}" OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  kiln_test(fuzz ${CMAKE_COMMAND} -E echo "needs clang-19, libclang-rt-19-dev and no other sanitizer")
  set_tests_properties(fuzz PROPERTIES SKIP_REGULAR_EXPRESSION needs)
  return()
endif()

set(with_clang ${CMAKE_CURRENT_SOURCE_DIR}/with_compiler.sh ${KILN_CLANG})
set(sanitize -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)

function(kiln_instrument target)
  target_link_libraries(${target} PRIVATE kiln_internals)
  target_compile_options(${target} PRIVATE ${sanitize} -O1 -Wno-unknown-warning-option
                         -Wno-deprecated-declarations)
  set_target_properties(${target} PROPERTIES CXX_COMPILER_LAUNCHER "${with_clang}"
                        CXX_LINKER_LAUNCHER "${with_clang}" EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# kiln_reader(NAME patterns under lib...)
function(kiln_reader name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/lib/ OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  add_library(kiln_${name}_reader OBJECT ${sources})
  kiln_compile_by_folder(kiln_${name}_reader ${sources})
  kiln_instrument(kiln_${name}_reader)
endfunction()

# kiln_fuzzer(NAME SEEDS folder READER name)
function(kiln_fuzzer name)
  cmake_parse_arguments(arg "" "SEEDS;READER" "" ${ARGN})
  set(target kiln-fuzz-${name})
  add_executable(${target} ${name}.cpp $<TARGET_OBJECTS:kiln_${arg_READER}_reader>)
  kiln_instrument(${target})
  # A unit of the library may hold a reader's functions too. The instrumented ones come first.
  target_link_options(${target} PRIVATE ${sanitize} LINKER:--allow-multiple-definition)

  # Given a list of files and no folder, libFuzzer saves no corpus, so every run starts alike.
  file(GLOB seeds CONFIGURE_DEPENDS ${arg_SEEDS}/*.${name})
  list(JOIN seeds "," seeds)
  kiln_test(fuzz-${name} ${target} -seed=1 -runs=20000 -max_total_time=8 -seed_inputs=${seeds})
endfunction()

kiln_reader(text ir/text/*.cpp ir/typing/*.cpp ir/literal.cpp ir/type.cpp)
kiln_fuzzer(kir SEEDS ${PROJECT_SOURCE_DIR}/test/ir/data READER text)
kiln_reader(formats runtime/formats/*.cpp)
foreach(format npy npz safetensors)
  kiln_fuzzer(${format} SEEDS ${CMAKE_CURRENT_SOURCE_DIR}/data READER formats)
endforeach()
