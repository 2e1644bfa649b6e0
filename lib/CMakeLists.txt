include(KilnLayer)

set(layers ir passes codegen runtime api)
foreach(layer IN LISTS layers)
  add_subdirectory(${layer})
endforeach()
list(TRANSFORM layers PREPEND kiln_)

# Recording reads thread-local state at every operation, which by default is a call into the loader.
# The price is 432 bytes of the static TLS that the C library reserves for `dlopen`.
foreach(layer kiln_runtime kiln_api)
  target_compile_options(${layer} PRIVATE -ftls-model=initial-exec)
endforeach()

add_library(kiln SHARED)
add_library(kiln::kiln ALIAS kiln)
target_link_libraries(kiln PRIVATE ${layers} kiln_settings)
target_compile_features(kiln PUBLIC cxx_std_20)
target_include_directories(kiln PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${KILN_HANA_INCLUDE_DIR}>)
target_link_options(kiln PRIVATE LINKER:--build-id)
# A third of LLVM is never called, and relocating it would slow the start of every program.
target_link_options(kiln PRIVATE LINKER:--gc-sections)
# Recording an operation calls several exported functions, which need not go through the PLT.
target_link_options(kiln PRIVATE LINKER:-Bsymbolic-functions)
# Its worker threads outlast a dlclose.
target_link_options(kiln PRIVATE LINKER:-z,nodelete)
kiln_shared_library(kiln)

add_subdirectory(dist)

# The same objects with their internals in reach, for tests and tools.
add_library(kiln_internals STATIC EXCLUDE_FROM_ALL)
target_link_libraries(kiln_internals PUBLIC ${layers})
