# An operator registers itself, so adding its file is all that it takes.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
shapejit_add_layer(ops
  SOURCES ${sources}
  DEPENDS jit shape)

# Operators' files use the same private names, so a unity build leaves them out.
foreach(source ${sources})
  file(STRINGS ${source} registers REGEX "^const OpRegistration ")
  if(registers)
    set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endforeach()
