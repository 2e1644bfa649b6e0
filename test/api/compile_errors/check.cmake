# Compiles SOURCE with CXX and CLANG, and checks that each marked line gives a short error that
# says why.

function(check_with)
  execute_process(
    COMMAND ${ARGN} -std=c++20 -fsyntax-only -Werror=unused-result -I${INCLUDE}
            -idirafter ${HANA} -x c++ ${SOURCE}
    ERROR_VARIABLE output)
  # The compiler quotes the marked lines, whose marks must not count as its own words.
  string(REGEX REPLACE "// says: [^\n]*" "" output "${output}")

  file(STRINGS ${SOURCE} lines)
  set(number 0)
  set(mistakes 0)
  foreach(line IN LISTS lines)
    math(EXPR number "${number} + 1")
    if(line MATCHES "// says: (.*)$")
      math(EXPR mistakes "${mistakes} + 1")
      foreach(wanted "${CMAKE_MATCH_1}" "${SOURCE}:${number}:")
        string(FIND "${output}" "${wanted}" found)
        if(found EQUAL -1)
          message(FATAL_ERROR "line ${number}: no error with '${wanted}' in:\n${output}")
        endif()
      endforeach()
    endif()
  endforeach()

  string(REGEX MATCHALL ": error: " errors "${output}")
  list(LENGTH errors count)
  if(mistakes EQUAL 0 OR NOT count EQUAL mistakes)
    message(FATAL_ERROR "${mistakes} mistakes gave ${count} errors:\n${output}")
  endif()

  # A list of candidates, or of the templates on the way, would take hundreds of lines.
  string(REGEX MATCHALL "\n" line_ends "${output}")
  list(LENGTH line_ends length)
  math(EXPR most "25 * ${mistakes}")
  if(length GREATER most)
    message(FATAL_ERROR "${mistakes} mistakes gave ${length} lines:\n${output}")
  endif()
endfunction()

check_with(${CLANG} -ferror-limit=0)
if(NOT CXX MATCHES "clang")
  check_with(${CXX})
endif()
