shapejit_add_layer(runtime
  SOURCES device.cc devices.cc target.cc
          cpu/cpu_device.cc cpu/object_linker.cc cpu/thread_pool.cc
          sim/access_checker.cc sim/global_memory.cc sim/machine.cc
          sim/shared_memory.cc sim/sim_device.cc
  DEPENDS base templates)
target_link_libraries(shapejit_runtime PRIVATE shapejit_llvm Boost::context)

# Under AddressSanitizer, LLVM's inline allocators poison memory that its
# prebuilt libraries then use.
set_source_files_properties(cpu/object_linker.cc PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=address)
# Fibers that are abandoned would leave its poison on stacks that are used again.
set_source_files_properties(sim/machine.cc PROPERTIES
  COMPILE_OPTIONS -fno-sanitize=address)
