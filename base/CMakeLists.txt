shapejit_add_layer(base
  SOURCES digest.cc dtype.cc file.cc per_process.cc status.cc)
target_link_libraries(shapejit_base
  PUBLIC absl::cleanup absl::fixed_array absl::inlined_vector absl::statusor
         absl::str_format absl::strings Threads::Threads
  PRIVATE shapejit_llvm)
