# An operator registers itself, so adding its file is all that it takes.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
shapejit_add_layer(ops
  SOURCES ${sources}
  DEPENDS jit shape)
# Operators' files use the same private names.
set_target_properties(shapejit_ops PROPERTIES UNITY_BUILD OFF)
