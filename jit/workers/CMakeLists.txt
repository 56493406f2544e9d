# Workers are never sanitized, because the compilers that they load are not.
add_compile_options(-fno-sanitize=all)
add_link_options(-fno-sanitize=all)

add_library(shapejit_serve STATIC protocol.cc rtc.cc serve.cc)
shapejit_export_folder(shapejit_serve PUBLIC jit)
target_link_libraries(shapejit_serve PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

if(SHAPEJIT_STANDALONE)
  target_compile_definitions(shapejit_serve INTERFACE SHAPEJIT_STANDALONE)
endif()

add_custom_target(shapejit_workers)

# shapejit_add_worker(<name> <library>...)
function(shapejit_add_worker name)
  set(target shapejit-${name})
  add_executable(${target} ${name}_main.cc)
  target_link_libraries(${target} PRIVATE shapejit_serve ${ARGN})
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${SHAPEJIT_WORKER_DIR}
    INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS ${target} DESTINATION ${SHAPEJIT_WORKER_DIR})
  add_dependencies(shapejit_workers ${target})
endfunction()

shapejit_add_worker(clang shapejit_libclang)
shapejit_add_worker(hiprtc)
shapejit_add_worker(nvrtc)
shapejit_add_worker(remote CURL::libcurl ${SHAPEJIT_SODIUM})
target_sources(shapejit-remote PRIVATE remote/object_store.cc remote/signing.cc)
