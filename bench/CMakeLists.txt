find_package(benchmark CONFIG REQUIRED)

file(GLOB rows CONFIGURE_DEPENDS *_rows.cc)
add_executable(shapejit_bench bare_launch.cc main.cc operators.cc overheads.cc
                              scaling.cc soak.cc ${rows})
shapejit_export_folder(shapejit_bench PRIVATE bench)
target_link_libraries(shapejit_bench PRIVATE shapejit benchmark::benchmark)

# The plain loops that the results are checked against.
set_source_files_properties(${rows} PROPERTIES COMPILE_OPTIONS -O3)

add_executable(bundle_startup bundle_startup.cc)
target_link_libraries(bundle_startup PRIVATE shapejit)
