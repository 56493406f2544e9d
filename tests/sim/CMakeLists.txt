shapejit_add_test(sim shapejit_jit)
target_compile_definitions(sim_test PRIVATE
  SJ_TEST_KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/kernels.inc")
