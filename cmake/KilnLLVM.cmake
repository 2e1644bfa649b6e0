# kiln_llvm: the parts of LLVM 19 that the CPU back end uses, linked statically, since the shared
# library takes three times as long to start. llvm-config is asked rather than LLVM's CMake package,
# which insists on libraries that these parts do not need.

find_program(KILN_LLVM_CONFIG NAMES llvm-config-19 llvm-config REQUIRED)

function(kiln_ask_llvm result)
  execute_process(COMMAND ${KILN_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer
                  COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${result} ${answer} PARENT_SCOPE)
endfunction()

kiln_ask_llvm(llvm_version --version)
if(NOT llvm_version MATCHES "^19\\.")
  message(FATAL_ERROR "Kiln needs LLVM 19, but ${KILN_LLVM_CONFIG} is ${llvm_version}. "
                      "Install llvm-19-dev, or set KILN_LLVM_CONFIG.")
endif()
kiln_ask_llvm(llvm_headers --includedir)
kiln_ask_llvm(llvm_archives --link-static --libfiles orcjit nativecodegen scalaropts)

find_package(ZLIB REQUIRED)
find_library(KILN_ZSTD zstd REQUIRED)

add_library(kiln_llvm INTERFACE IMPORTED GLOBAL)
target_include_directories(kiln_llvm INTERFACE ${llvm_headers})
target_link_libraries(kiln_llvm INTERFACE
  ${llvm_archives} ZLIB::ZLIB ${KILN_ZSTD} Threads::Threads ${CMAKE_DL_LIBS})
# For lib/codegen/llvm/immortal.cpp.
target_link_options(kiln_llvm INTERFACE LINKER:--wrap=__cxa_atexit)
