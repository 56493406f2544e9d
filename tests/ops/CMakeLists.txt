# The conformance suite: the same tests for every device. It uses only the
# public API, so that it can be copied to a machine that has nothing else.

set(devices cpu cpu:x86-64-v2 cpu:x86-64-v3 cuda:0 hip:0
    sim sim:wave64 sim:no-atomics64 sim:tiny-grid)
# A device that cannot be opened is skipped, unless it is one of these.
set(required_devices cpu sim sim:wave64 sim:no-atomics64 sim:tiny-grid)
set(thin_devices cpu:x86-64-v2 cpu:x86-64-v3
    sim:wave64 sim:no-atomics64 sim:tiny-grid)

if(SHAPEJIT_SANITIZE)
  # Kernels are not sanitized, and the profiles differ in little else.
  set(devices cpu sim:no-atomics64)
  list(APPEND thin_devices cpu)
endif()

# These loop over every element, and so are worth optimising.
add_library(conformance_arrays OBJECT
  harness/array.cc harness/placed.cc harness/random.cc)
target_link_libraries(conformance_arrays PUBLIC shapejit shapejit_testing)
target_compile_options(conformance_arrays PRIVATE -O1)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cc)
add_executable(conformance_test harness/expect.cc harness/suite.cc ${sources})
target_link_libraries(conformance_test PRIVATE conformance_arrays)
target_compile_options(conformance_test PRIVATE -O0)

foreach(device ${devices})
  set(flags --device=${device})
  if(device IN_LIST required_devices)
    list(APPEND flags --require-device)
  endif()
  if(device IN_LIST thin_devices)
    list(APPEND flags --thin)
  endif()
  shapejit_register_test(conformance/${device} conformance_test ${flags})
endforeach()

# These differ from the host's own device only in how they multiply bytes: with
# AVX-512 and no VNNI, and with AVX-VNNI.
if(NOT SHAPEJIT_SANITIZE)
  foreach(device cpu:x86-64-v4 cpu:alderlake)
    shapejit_register_test(conformance/${device} conformance_test
      --device=${device} --thin --gtest_filter=IntMatmul.*:QuantizedMatmul.*)
  endforeach()
endif()
