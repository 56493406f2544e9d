# The library exports exactly what its header declares, and needs no LLVM.

file(READ ${HEADER} header)
string(REGEX MATCHALL "sj_[a-z_]+\\(" declared "${header}")
list(TRANSFORM declared REPLACE "\\(" "")
list(REMOVE_DUPLICATES declared)
list(SORT declared)

execute_process(COMMAND ${NM} --dynamic --defined-only --format=posix ${LIBRARY}
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" exported "${symbols}")
# The name of a symbol version is an absolute symbol.
list(FILTER exported EXCLUDE REGEX "^[^ ]+ A ")
list(TRANSFORM exported REPLACE "[@ ].*" "")
list(SORT exported)
if(NOT exported STREQUAL declared)
  message(FATAL_ERROR "Exported: ${exported}\nDeclared: ${declared}")
endif()

execute_process(COMMAND ${READELF} --dynamic ${LIBRARY}
                OUTPUT_VARIABLE section COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "NEEDED[^\n]+" needed "${section}")
if(NOT needed OR needed MATCHES "LLVM|clang")
  message(FATAL_ERROR "The library needs: ${needed}")
endif()
