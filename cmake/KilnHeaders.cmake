# kiln_header_problem(RESULT HEADER WANTED CONDITION FOLDER [folders of what it includes...])
#
# Sets RESULT to the reason that the HEADER in FOLDER cannot be used, or to nothing if it can. It
# must compile, and then meet the preprocessor's CONDITION, which WANTED puts in words. The reason
# is also compiled into the library, for `kiln devices`, so it has no quotes or semicolons.
function(kiln_header_problem result header wanted condition folder)
  set(advice "install ${wanted} or later, and build Kiln again")
  if(NOT EXISTS "${folder}/${header}")
    set(${result} "${header} was not found: ${advice}" PARENT_SCOPE)
    return()
  endif()
  set(folders ${folder} ${ARGN})
  list(FILTER folders EXCLUDE REGEX NOTFOUND$)
  set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
  try_compile(usable SOURCE_FROM_CONTENT version.c
    "#include \"${folder}/${header}\"\n#if !(${condition})\n#error KILN_TOO_OLD\n#endif\n"
    CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${folders}" OUTPUT_VARIABLE log NO_CACHE)
  if(usable)
    set(${result} "" PARENT_SCOPE)
  elseif(log MATCHES KILN_TOO_OLD)
    set(${result} "${header} is too old: ${advice}" PARENT_SCOPE)
  else()
    set(${result} "${header} lacks a header that it includes, or does not compile" PARENT_SCOPE)
  endif()
endfunction()
