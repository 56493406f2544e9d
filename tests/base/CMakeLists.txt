# The layers that compile no kernel share one program, since most of the time
# that a test takes to build goes to GoogleTest's headers.
shapejit_add_test(core shapejit_shape shapejit_templates shapejit_cache)
file(GLOB sources CONFIGURE_DEPENDS
  ../shape/*_test.cc ../templates/*_test.cc ../cache/*_test.cc)
target_sources(core_test PRIVATE ${sources})
# As kernels are compiled.
target_compile_options(core_test PRIVATE -ffp-contract=off -Wno-unknown-pragmas)
