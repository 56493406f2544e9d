shapejit_add_layer(runtime
  SOURCES device.cc devices.cc target.cc
          cpu/copy_matrix.cc cpu/cores.cc cpu/cpu_device.cc cpu/crew.cc
          cpu/object_linker.cc cpu/orc_session.cc cpu/patches.cc cpu/quota.cc
          cpu/thread_pool.cc cpu/tiles.cc
          gpu/driver_access.cc gpu/gpu_device.cc gpu/gpu_stream.cc gpu/releaser.cc
          sim/access_checker.cc sim/global_memory.cc sim/machine.cc
          sim/shared_memory.cc sim/sim_device.cc
  DEPENDS base templates)
target_link_libraries(shapejit_runtime PRIVATE
  shapejit_llvm Boost::context ${CMAKE_DL_LIBS})

# It is built as LLVM is. With exceptions, LLVM's inline destructors would run on
# torn tables; with AddressSanitizer, its inline allocators would poison memory
# that its libraries then use.
set_source_files_properties(cpu/orc_session.cc PROPERTIES
  COMPILE_OPTIONS "-fno-exceptions;-funwind-tables;-fno-sanitize=all"
  SKIP_PRECOMPILE_HEADERS ON)
# These are part of the kernels, which are optimised in every kind of build.
set_source_files_properties(cpu/copy_matrix.cc cpu/patches.cc cpu/tiles.cc
  PROPERTIES COMPILE_OPTIONS "-O2;-fno-strict-aliasing" SKIP_PRECOMPILE_HEADERS ON)
# Fibers that are abandoned would leave its poison on stacks that are used again.
set_source_files_properties(sim/machine.cc PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=address)

if(SHAPEJIT_SANITIZE MATCHES address)
  # The simulator is where these tests would spend most of their time.
  target_compile_options(shapejit_runtime PRIVATE -O1)
  set_target_properties(shapejit_runtime PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endif()
if(SHAPEJIT_SANITIZE MATCHES undefined AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # It would look for a type in the bytes before a kernel, which may be unmapped.
  target_compile_options(shapejit_runtime PRIVATE -fno-sanitize=function)
endif()

# The vendors' headers are optional, and their libraries are never linked.
function(shapejit_is_cuda_12 result folder)
  file(STRINGS ${folder}/cudaTypedefs.h lines REGEX PFN_cuGetProcAddress_v12000)
  if(NOT lines)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_path(SHAPEJIT_CUDA_INCLUDE_DIR cudaTypedefs.h
  HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES include
  VALIDATOR shapejit_is_cuda_12 DOC "The folder of cuda.h, or OFF")
find_path(SHAPEJIT_HIP_INCLUDE_DIR hip/hip_runtime_api.h
  HINTS ENV ROCM_PATH PATHS /opt/rocm PATH_SUFFIXES include
  DOC "The folder that holds hip/hip_runtime_api.h, or OFF")

# Defines shapejit_<vendor>_headers if there are any.
function(shapejit_add_driver vendor include_dir)
  if(NOT include_dir)
    message(STATUS "No ${vendor} headers: ${vendor} devices will not open")
    target_sources(shapejit_runtime PRIVATE ${vendor}/no_${vendor}_headers.cc)
    return()
  endif()
  set(headers shapejit_${vendor}_headers)
  add_library(${headers} INTERFACE)
  target_include_directories(${headers} SYSTEM INTERFACE ${include_dir})
  target_compile_definitions(${headers} INTERFACE ${ARGN})
  target_link_libraries(shapejit_runtime PRIVATE ${headers})
  target_sources(shapejit_runtime PRIVATE ${vendor}/${vendor}_driver.cc)
  # The headers are full of macros.
  set_source_files_properties(${vendor}/${vendor}_driver.cc PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
shapejit_add_driver(cuda "${SHAPEJIT_CUDA_INCLUDE_DIR}")
shapejit_add_driver(hip "${SHAPEJIT_HIP_INCLUDE_DIR}" __HIP_PLATFORM_AMD__)
