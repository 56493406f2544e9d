file(GLOB sources CONFIGURE_DEPENDS *.cc)
shapejit_add_layer(cache
  SOURCES ${sources}
  DEPENDS base)
