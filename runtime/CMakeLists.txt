shapejit_add_layer(runtime
  SOURCES device.cc devices.cc target.cc
          cpu/cpu_device.cc cpu/object_linker.cc cpu/thread_pool.cc
  DEPENDS base templates)
target_link_libraries(shapejit_runtime PRIVATE shapejit_llvm)

# Under AddressSanitizer, LLVM's inline allocators poison memory that its
# prebuilt libraries then use.
set_source_files_properties(cpu/object_linker.cc PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=address)
