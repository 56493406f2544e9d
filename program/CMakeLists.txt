shapejit_add_layer(program
  SOURCES context.cc copy_aside.cc eager.cc frame.cc overlap.cc plan.cc precompile.cc
          program.cc schedule.cc settings.cc workspace_planner.cc)
# Nothing refers to an operator's file, so the linker must be told to keep it.
target_link_libraries(shapejit_program PUBLIC
  "$<LINK_LIBRARY:WHOLE_ARCHIVE,shapejit_ops>")
