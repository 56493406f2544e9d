add_executable(moe_routing moe_routing.cc)
target_link_libraries(moe_routing PRIVATE shapejit::shapejit)
