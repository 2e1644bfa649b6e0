# Compiles SOURCE with CXX and CLANG, and checks that each marked line gives a short error that
# says why. A mark is one of:
#
#   // says: TEXT                     TEXT is somewhere in the output
#   // says in N lines: TEXT          the line's own error has TEXT, and at most N lines
#   // clang says in N lines: TEXT    the same, but GCC may leave TEXT out

# Checks the error on line `number`, which ends where the next one starts.
function(check_error output number most wanted)
  string(FIND "${output}" "${SOURCE}:${number}:" start)
  if(start EQUAL -1)
    message(FATAL_ERROR "line ${number}: no error in:\n${output}")
  endif()
  string(SUBSTRING "${output}" ${start} -1 error)
  string(REGEX REPLACE "\n([^\n]*: error: |[0-9]+ errors generated).*" "\n" error "${error}")
  string(REGEX MATCHALL "\n" line_ends "${error}")
  list(LENGTH line_ends length)
  string(FIND "${error}" "${wanted}" found)
  if(found EQUAL -1 OR length GREATER most)
    message(FATAL_ERROR "line ${number}: expected '${wanted}' in ${most} lines, not:\n${error}")
  endif()
endfunction()

function(check_with is_clang)
  execute_process(
    COMMAND ${ARGN} -std=c++20 -fsyntax-only -Werror=unused-result -I${INCLUDE}
            -idirafter ${HANA} -x c++ ${SOURCE}
    ERROR_VARIABLE output)
  # The compiler quotes the marked lines, whose marks must not count as its own words.
  string(REGEX REPLACE "// (clang )?says[ :][^\n]*" "" output "${output}")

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
    elseif(line MATCHES "// (clang )?says in ([0-9]+) lines: (.*)$")
      math(EXPR mistakes "${mistakes} + 1")
      if(is_clang OR NOT CMAKE_MATCH_1)
        check_error("${output}" ${number} ${CMAKE_MATCH_2} "${CMAKE_MATCH_3}")
      else()
        check_error("${output}" ${number} ${CMAKE_MATCH_2} ": error: ")
      endif()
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

check_with(TRUE ${CLANG} -ferror-limit=0)
if(NOT CXX MATCHES "clang")
  check_with(FALSE ${CXX})
endif()
