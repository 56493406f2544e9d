file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
shapejit_add_layer(graph
  SOURCES ${sources})
# Nothing refers to an operator's file, so the linker must be told to keep it.
target_link_libraries(shapejit_graph PUBLIC
  "$<LINK_LIBRARY:WHOLE_ARCHIVE,shapejit_ops>")
target_link_libraries(shapejit_graph PRIVATE nlohmann_json::nlohmann_json)
