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
  target_link_libraries(kiln_${name} PUBLIC ${below} fmt::fmt kiln_settings)
  set_target_properties(kiln_${name} PROPERTIES
    CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(KILN_PRECOMPILE_HEADERS)
    target_precompile_headers(kiln_${name} PRIVATE <algorithm> <cmath> <functional> <map> <memory>
      <mutex> <optional> <ranges> <set> <span> <string> <unordered_map> <variant> <vector>)
  endif()
endfunction()
