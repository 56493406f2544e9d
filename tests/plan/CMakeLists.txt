# The layers that compile kernels share one program, which is quicker to build.
shapejit_add_test(engine shapejit_tools)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ../runtime/*_test.cc ../jit/*_test.cc
  ../graph/*_test.cc ../session/*_test.cc ../tools/*_test.cc)
target_sources(engine_test PRIVATE allocations.cc ${sources})
target_compile_definitions(engine_test PRIVATE
  SJ_CLI="$<TARGET_FILE:shapejit_cli>"
  SJ_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
add_dependencies(engine_test shapejit_cli)
# Tests ask for more memory than there is.
set_property(TEST engine APPEND PROPERTY ENVIRONMENT_MODIFICATION
  ASAN_OPTIONS=path_list_append:allocator_may_return_null=1)

# Kernels are not sanitized, and to time them takes gigabytes.
if(NOT SHAPEJIT_SANITIZE)
  shapejit_register_test(check/cpu shapejit_cli check --device cpu)
  shapejit_register_test(check/sim shapejit_cli check --device sim)
endif()
