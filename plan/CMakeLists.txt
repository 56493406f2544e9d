file(GLOB sources CONFIGURE_DEPENDS *.cc)
shapejit_add_layer(plan
  SOURCES ${sources}
  DEPENDS graph)
