# Most of the time that a file takes to compile goes to the standard library's,
# abseil's and GoogleTest's headers, so those can be compiled once. That hides a
# missing #include, which scripts/lint finds because it does without them.

option(SHAPEJIT_PRECOMPILE_HEADERS "Precompile third-party headers" OFF)

set(shapejit_common_headers
  algorithm array atomic chrono cmath condition_variable deque filesystem
  functional map memory mutex numeric optional random ranges set span string
  thread variant vector)

# shapejit_add_pch(<name> <header>...)
function(shapejit_add_pch name)
  set(source ${PROJECT_BINARY_DIR}/empty.cc)
  file(CONFIGURE OUTPUT ${source} CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${source})
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  set(headers ${shapejit_common_headers} ${ARGN})
  list(TRANSFORM headers REPLACE ".+" "<\\0>")
  target_precompile_headers(${name} PRIVATE ${headers})
endfunction()

# The target must be optimised as the headers are.
function(shapejit_use_pch target name)
  if(SHAPEJIT_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM ${name})
    # A program would get -fPIE, which does not match.
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${target} PRIVATE -fPIC)
  endif()
endfunction()

shapejit_add_pch(shapejit_pch
  absl/container/fixed_array.h absl/container/inlined_vector.h
  absl/status/statusor.h absl/strings/str_format.h absl/strings/str_join.h)
