file(GLOB sources CONFIGURE_DEPENDS *.cc)
shapejit_add_layer(session
  SOURCES ${sources}
  DEPENDS plan)
