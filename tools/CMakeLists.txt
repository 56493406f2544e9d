file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
shapejit_add_layer(tools
  SOURCES ${sources}
  DEPENDS session)
target_link_libraries(shapejit_tools PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(shapejit_cli main.cc)
set_target_properties(shapejit_cli PROPERTIES OUTPUT_NAME shapejit)
target_link_libraries(shapejit_cli PRIVATE shapejit_tools CLI11::CLI11)
target_compile_definitions(shapejit_cli PRIVATE
  SJ_DESCRIPTION="${PROJECT_DESCRIPTION}"
  SJ_VERSION="${PROJECT_VERSION}")
