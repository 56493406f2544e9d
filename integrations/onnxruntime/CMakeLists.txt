# The execution provider for ONNX Runtime. It needs that project's headers but not
# its library, and is built only if they are found. A build with Python fetches them.

set(fetched ${PROJECT_BINARY_DIR}/onnxruntime)
macro(shapejit_find_onnxruntime)
  find_path(SHAPEJIT_ONNXRUNTIME_INCLUDE_DIR onnxruntime_ep_c_api.h
    HINTS ${onnxruntime_ROOT} ENV onnxruntime_ROOT ${fetched}
    PATH_SUFFIXES include include/onnxruntime include/onnxruntime/core/session
                  onnxruntime onnxruntime/core/session
    DOC "The folder that holds ONNX Runtime's headers")
endmacro()
shapejit_find_onnxruntime()
if(NOT SHAPEJIT_ONNXRUNTIME_INCLUDE_DIR AND SHAPEJIT_BUILD_PYTHON)
  # The plug-in loads in the release that its headers are from, and in later ones.
  execute_process(TIMEOUT 120 COMMAND
    ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/cmake/install_from_conda_forge.py
    --for-headers ${fetched} "onnxruntime-cpp 1.24.* *cpu")
  shapejit_find_onnxruntime()
endif()
if(SHAPEJIT_ONNXRUNTIME_INCLUDE_DIR)
  file(STRINGS ${SHAPEJIT_ONNXRUNTIME_INCLUDE_DIR}/onnxruntime_c_api.h api_version
       REGEX "^#define ORT_API_VERSION ")
  string(REGEX MATCH "[0-9]+" api_version "${api_version}")
endif()
if(NOT api_version GREATER_EQUAL 24)
  if(SKBUILD)
    message(FATAL_ERROR
      "shapejit could not get the headers of ONNX Runtime 1.24 or later from conda-forge. "
      "Set onnxruntime_ROOT to an unpacked release of ONNX Runtime, or do without the "
      "plug-in:\n  pip install -C cmake.define.SHAPEJIT_BUILD_ONNXRUNTIME=OFF ...")
  endif()
  message(STATUS "No headers of ONNX Runtime 1.24 or later, so no plug-in for it")
  unset(SHAPEJIT_ONNXRUNTIME_INCLUDE_DIR CACHE)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(shapejit_onnxruntime MODULE ${sources})
shapejit_export_folder(shapejit_onnxruntime PRIVATE integrations)
target_include_directories(shapejit_onnxruntime SYSTEM PRIVATE
  ${SHAPEJIT_ONNXRUNTIME_INCLUDE_DIR})
target_compile_definitions(shapejit_onnxruntime PRIVATE ORT_API_MANUAL_INIT)
target_link_libraries(shapejit_onnxruntime PRIVATE shapejit::shapejit)

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(shapejit_onnxruntime PRIVATE LINKER:--version-script=${exports})
set_target_properties(shapejit_onnxruntime PROPERTIES
  INSTALL_RPATH $ORIGIN
  LINK_DEPENDS ${exports})
install(TARGETS shapejit_onnxruntime LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
