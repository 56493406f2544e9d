set(vendors "")
foreach(vendor cuda hip)
  if(TARGET shapejit_${vendor}_headers)
    list(APPEND vendors ${vendor})
  endif()
endforeach()

if(cuda IN_LIST vendors)
  add_executable(cuda_hardware_test hardware/cuda_hardware_test.cc)
  target_link_libraries(cuda_hardware_test PRIVATE
    shapejit shapejit_testing shapejit_cuda_headers ${CMAKE_DL_LIBS})
  target_compile_options(cuda_hardware_test PRIVATE -O0)
  shapejit_register_test(cuda_hardware cuda_hardware_test)
endif()

# The doubles are built against the vendors' headers, as the devices are.
if(NOT vendors STREQUAL "cuda;hip")
  if(DEFINED ENV{CI})
    shapejit_register_test(gpu_devices ${CMAKE_COMMAND} -E false)
  else()
    shapejit_register_test(gpu_devices sh -c "exit 77")
  endif()
  return()
endif()

# In a folder of their own, where only these tests look for libraries.
set(doubles ${CMAKE_CURRENT_BINARY_DIR}/doubles)
function(shapejit_add_double target source)
  add_library(${target} SHARED doubles/${source})
  shapejit_export_folder(${target} PRIVATE tests)
  target_link_libraries(${target} PRIVATE ${ARGN})
  target_compile_options(${target} PRIVATE -O0)
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${doubles} CXX_VISIBILITY_PRESET default)
endfunction()

shapejit_add_double(fake_gpu fake_gpu.cc)
target_sources(fake_gpu PRIVATE doubles/image.cc)

shapejit_add_double(fake_cuda cuda.cc fake_gpu shapejit_cuda_headers)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

file(STRINGS ${SHAPEJIT_HIP_INCLUDE_DIR}/hip/hip_version.h hip_release
     REGEX "define HIP_VERSION_MAJOR")
string(REGEX MATCH "[0-9]+" hip_release "${hip_release}")
set(hip_symbols ${CMAKE_CURRENT_SOURCE_DIR}/doubles/hip.map)
math(EXPR fake_old_hip_release "${hip_release} - 1")
set(fake_hip_release ${hip_release})
foreach(target fake_hip fake_old_hip)
  shapejit_add_double(${target} hip.cc fake_gpu shapejit_hip_headers)
  target_link_options(${target} PRIVATE LINKER:--version-script=${hip_symbols})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME amdhip64 SOVERSION ${${target}_release} LINK_DEPENDS ${hip_symbols})
endforeach()
set_target_properties(fake_old_hip PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${doubles}/old)

shapejit_add_test(gpu_devices shapejit shapejit_runtime fake_gpu)
add_dependencies(gpu_devices_test fake_cuda fake_hip fake_old_hip shapejit_workers)
target_compile_definitions(gpu_devices_test PRIVATE
  SJ_HIP_DOUBLE="$<TARGET_FILE:fake_hip>" SJ_OLD_HIP_DOUBLE="$<TARGET_FILE:fake_old_hip>")
set_tests_properties(gpu_devices PROPERTIES
  ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${doubles})
