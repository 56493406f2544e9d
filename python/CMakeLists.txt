# The build folder's python/ holds a package that can be imported as it is. A
# wheel is an installation whose prefix is the package's folder.

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(shapejit_python NOMINSIZE NB_SUPPRESS_WARNINGS
  NB_DOMAIN shapejit
  core/arguments.cc core/array.cc core/device.cc core/errors.cc core/function.cc
  core/module.cc core/openmp.cc core/operator.cc core/program.cc core/result.cc
  core/run.cc core/screen.cc core/snapshot.cc core/torch_allocator.cc
  core/warnings.cc)
target_compile_options(nanobind-static PRIVATE -w)
target_compile_options(shapejit_python PRIVATE -fno-plt)
shapejit_export_folder(shapejit_python PRIVATE python)
target_link_libraries(shapejit_python PRIVATE shapejit::shapejit)

set(package ${CMAKE_CURRENT_BINARY_DIR}/shapejit)
set_target_properties(shapejit_python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})

file(MAKE_DIRECTORY ${package})
# A link to a source that has since gone would break whatever copies the package.
file(GLOB old_links ${package}/*.py)
file(REMOVE ${package}/py.typed ${old_links})
file(GLOB files CONFIGURE_DEPENDS shapejit/*.py shapejit/*.pyi shapejit/py.typed)
foreach(file ${files} ${CMAKE_CURRENT_SOURCE_DIR}/shapejit/bench
             ${CMAKE_CURRENT_SOURCE_DIR}/shapejit/torch
             ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
  cmake_path(GET file FILENAME name)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

# PyTorch finds its back ends in packages' metadata, which only pip would write.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/shapejit_build-0.dist-info)
file(WRITE ${metadata}/METADATA "Name: shapejit-build\nVersion: 0\n")
file(WRITE ${metadata}/entry_points.txt
     "[torch_dynamo_backends]\nshapejit = shapejit.torch:backend\n")

if(SKBUILD)
  install(TARGETS shapejit_python DESTINATION .)
  # A wheel cannot hold links, so the library has one name.
  set_property(TARGET shapejit PROPERTY VERSION)
  set_property(TARGET shapejit PROPERTY SOVERSION)
endif()
