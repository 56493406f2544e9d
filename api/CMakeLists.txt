add_library(shapejit SHARED
  convert.cc describe.cc device.cc error.cc profile.cc program.cc run.cc
  runtime.cc sizes.cc)
add_library(shapejit::shapejit ALIAS shapejit)
shapejit_export_folder(shapejit PRIVATE api)
target_include_directories(shapejit PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(shapejit INTERFACE cxx_std_20)
target_compile_definitions(shapejit PRIVATE SJ_VERSION="${PROJECT_VERSION}")
target_link_libraries(shapejit PRIVATE shapejit_session)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(shapejit PRIVATE LINKER:--version-script=${exports})
set_target_properties(shapejit PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION 0
  LINK_DEPENDS ${exports})
