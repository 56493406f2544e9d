# One target for each source folder.
#
# The source root is on no include path. Each layer instead exports a folder that
# holds a link to its own sources alone, so including a header from a layer that
# is not a declared dependency fails to compile.

include(PrecompiledHeaders)

function(shapejit_export_folder target scope folder)
  set(root ${PROJECT_BINARY_DIR}/layers/${folder})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} ${scope} ${root})
endfunction()

# shapejit_add_layer(<folder> SOURCES <file>... [DEPENDS <folder>...])
function(shapejit_add_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;DEPENDS")
  list(TRANSFORM arg_DEPENDS PREPEND shapejit_)
  add_library(shapejit_${folder} STATIC ${arg_SOURCES})
  target_link_libraries(shapejit_${folder} PUBLIC ${arg_DEPENDS})
  shapejit_export_folder(shapejit_${folder} PUBLIC ${folder})
  shapejit_use_pch(shapejit_${folder} shapejit_pch)
endfunction()
