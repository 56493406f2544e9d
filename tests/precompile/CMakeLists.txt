# shapejit_add_fake_rtc(<folder> <library> <version> <definition>...)
function(shapejit_add_fake_rtc folder library version)
  set(target fake_${folder}_${library})
  add_library(${target} SHARED fake_rtc.c)
  target_compile_definitions(${target} PRIVATE VERSION=${version} ${ARGN})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${library} SOVERSION ${version}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fakes/${folder}/lib)
  # The workers that load it are not sanitized.
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
  add_dependencies(precompile_test ${target})
endfunction()

shapejit_add_test(precompile shapejit_tools)
target_compile_definitions(precompile_test PRIVATE
  SJ_FAKES="${CMAKE_CURRENT_BINARY_DIR}/fakes"
  SJ_ROCM_6="${PROJECT_SOURCE_DIR}/build/rocm"
  SJ_FORMATS_PAGE="${PROJECT_SOURCE_DIR}/docs/formats.md"
  SJ_EVERY_KERNEL="${CMAKE_CURRENT_SOURCE_DIR}/kernels")

shapejit_add_fake_rtc(cuda12 nvrtc 12 NVRTC)
shapejit_add_fake_rtc(cuda13 nvrtc 13 NVRTC)
shapejit_add_fake_rtc(rocm6 hiprtc 6 HIPRTC)
shapejit_add_fake_rtc(rocm6 amd_comgr 2 COMGR)
shapejit_add_fake_rtc(runtime_only amdhip64 5)

shapejit_register_test(precompile_command
  bash ${CMAKE_CURRENT_SOURCE_DIR}/command_test.sh $<TARGET_FILE:shapejit_cli>)
shapejit_register_test(deployment_guide
  bash ${CMAKE_CURRENT_SOURCE_DIR}/guide_test.sh $<TARGET_FILE_DIR:shapejit_cli>
  ${PROJECT_SOURCE_DIR}/docs/deployment.md)
