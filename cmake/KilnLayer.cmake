# Compiles the sources of each folder as one unit. They instantiate the same templates, so that takes
# half as long, but their private names must differ.
function(kiln_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name})
  endforeach()
endfunction()

# Gives the sources that match a pattern a unit of their own, as a using-directive may call for.
function(kiln_compile_apart name pattern)
  file(GLOB sources CONFIGURE_DEPENDS ${pattern})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${name})
endfunction()

# The same for the sources of a program, a dozen at a time, so that a change rebuilds only a part. A
# using-directive reaches the files after it, so a batch's files have the same ones, and namespaces.
function(kiln_compile_in_batches target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} scopes REGEX "^(namespace [a-z]|using (namespace|enum) )")
    string(MD5 kind "${scopes}")
    list(LENGTH sources_${kind} earlier)
    list(APPEND sources_${kind} ${source})
    math(EXPR batch "${earlier} / 12")
    list(GET sources_${kind} 0 first)
    cmake_path(GET first STEM name)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${name}_${batch})
  endforeach()
endfunction()

# kiln_layer(NAME [layers that it may include...])
#
# Makes the object library kiln_NAME from the sources in this folder. A layer's headers are reached
# as "NAME/header.hpp" through a link that only its dependents see, so an include that points the
# wrong way does not compile.
function(kiln_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${name} SYMBOLIC)

  add_library(kiln_${name} OBJECT ${sources})
  list(TRANSFORM ARGN PREPEND kiln_ OUTPUT_VARIABLE below)
  target_include_directories(kiln_${name} PUBLIC ${view} ${PROJECT_SOURCE_DIR}/include)
  target_include_directories(kiln_${name} SYSTEM PUBLIC ${KILN_HEADER_ONLY_DIRS})
  target_link_libraries(kiln_${name} PUBLIC ${below} fmt::fmt kiln_settings)
  # Exported functions, such as those that count references, may then be inlined in the library.
  target_compile_options(kiln_${name} PRIVATE -fno-semantic-interposition)
  set_target_properties(kiln_${name} PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  kiln_compile_by_folder(kiln_${name} ${sources})
  kiln_precompile(kiln_${name} PRIVATE <algorithm> <cmath> <functional> <map> <memory>
    <mutex> <optional> <ranges> <set> <span> <string> <unordered_map> <variant> <vector> <atomic>
    <complex> <numeric> <fmt/format.h> <fmt/ranges.h>)
endfunction()

# Gives one of the libraries that Kiln installs its exports and its version. Users' code calls into
# kiln::detail through templates, so only a patch release keeps the binary interface.
function(kiln_shared_library target)
  set(exports ${PROJECT_SOURCE_DIR}/lib/exports.map)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports}
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
endfunction()
