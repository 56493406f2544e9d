find_package(GTest CONFIG REQUIRED)

# All tests share one disk cache, so each kernel is compiled once.
set(SHAPEJIT_TEST_CACHE ${PROJECT_SOURCE_DIR}/build/test-cache CACHE PATH
    "The kernel cache that tests use")

add_library(shapejit_testing INTERFACE)
shapejit_export_folder(shapejit_testing INTERFACE tests)
target_link_libraries(shapejit_testing INTERFACE GTest::gmock)

shapejit_add_pch(shapejit_testing_pch absl/status/statusor.h gmock/gmock.h)
target_link_libraries(shapejit_testing_pch PRIVATE shapejit_testing)
target_compile_options(shapejit_testing_pch PRIVATE -O0)

# shapejit_register_test(<name> <command>...)
function(shapejit_register_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT SHAPEJIT_CACHE_DIR=${SHAPEJIT_TEST_CACHE}
    SKIP_RETURN_CODE 77)
  # The longest start first, so that no core is left idle at the end.
  if(name MATCHES "^(python|conformance|precompile$)")
    set_tests_properties(${name} PROPERTIES COST 100)
  endif()
endfunction()

# Builds <name>_test from the folder's *_test.cc files, and registers it.
# shapejit_add_test(<name> <library>...)
function(shapejit_add_test name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE
    shapejit_testing GTest::gmock_main ${ARGN})
  # Optimising tests takes longer than it saves.
  target_compile_options(${name}_test PRIVATE -O0)
  shapejit_use_pch(${name}_test shapejit_testing_pch)
  shapejit_register_test(${name} ${name}_test)
endfunction()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
shapejit_use_pch(conformance_test shapejit_testing_pch)
