# The conformance suite: the same tests for every device. It uses only the
# public API, so that it can be copied to a machine that has nothing else.

# These loop over every element, and so are worth optimising.
add_library(conformance_arrays OBJECT
  harness/array.cc harness/placed.cc harness/random.cc)
target_link_libraries(conformance_arrays PUBLIC shapejit shapejit_testing)
target_compile_options(conformance_arrays PRIVATE -O1)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc)
add_executable(conformance_test harness/expect.cc harness/suite.cc ${sources})
target_link_libraries(conformance_test PRIVATE conformance_arrays)
target_compile_options(conformance_test PRIVATE -O0)

# A device that cannot be opened is skipped, unless it has --require-device.
# shapejit_add_conformance(<device> [FLAGS <flag>...] [ONLY <suite>...])
function(shapejit_add_conformance device)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FLAGS;ONLY")
  if(arg_ONLY)
    list(JOIN arg_ONLY "*:" filter)
    list(APPEND arg_FLAGS --gtest_filter=${filter}*)
  endif()
  shapejit_register_test(conformance/${device}
    conformance_test --device=${device} ${arg_FLAGS})
endfunction()

set(thin --require-device --thin)
if(SHAPEJIT_SANITIZE)
  # Kernels are not sanitized, and the other devices differ in little else.
  shapejit_add_conformance(cpu FLAGS ${thin})
  shapejit_add_conformance(sim:tiny-grid FLAGS ${thin})
  return()
endif()

shapejit_add_conformance(cpu FLAGS --require-device)
shapejit_add_conformance(cpu:x86-64-v2 FLAGS --thin)
# On a host whose widest vectors are AVX2's, this is the same as its own device.
file(STRINGS /proc/cpuinfo is_wider LIMIT_COUNT 1 REGEX " (avx512f|avx_vnni) ")
if(is_wider)
  shapejit_add_conformance(cpu:x86-64-v3 FLAGS --thin)
  # These differ from the others only in how they multiply bytes: with AVX-512
  # and no VNNI, and with AVX-VNNI.
  foreach(device cpu:x86-64-v4 cpu:alderlake)
    shapejit_add_conformance(${device} FLAGS --thin ONLY IntConvolution IntMatmul QuantizedMatmul)
  endforeach()
endif()

shapejit_add_conformance(cuda:0)
shapejit_add_conformance(hip:0)
shapejit_add_conformance(sim FLAGS --require-device)
shapejit_add_conformance(sim:tiny-grid FLAGS ${thin})
# These two change only the kernels that use atomics, and that use warps.
set(with_atomics Bincount Deterministic Device DynamicQuantize Gather Index OneHot
    PutAlongAxis ScatterReduce)
set(with_warps Attention Bincount Device Fusion Gaussian LayerNorm Logdet Mean
    Normalize QuantizedMatmul Reduce Row Softmax)
shapejit_add_conformance(sim:no-atomics64 FLAGS ${thin} ONLY ${with_atomics})
shapejit_add_conformance(sim:wave64 FLAGS ${thin} ONLY ${with_warps})
