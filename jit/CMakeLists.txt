file(GLOB_RECURSE templates CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/templates/*.h)
set(embed ${PROJECT_SOURCE_DIR}/cmake/EmbedTemplates.cmake)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/template_texts.cc)
add_custom_command(OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}/templates
          -DOUTPUT=${embedded} -P ${embed}
  DEPENDS ${templates} ${embed}
  COMMENT "Embedding the kernel templates"
  VERBATIM)

shapejit_add_layer(jit
  SOURCES builder.cc bundles.cc embedded_templates.cc gpu_toolchains.cc jit.cc
          kernel_job.cc kernel_spec.cc remote_cache.cc remote_link.cc toolchain.cc
          vendor_library.cc worker.cc worker_pool.cc worker_process.cc
          workers/protocol.cc ${embedded}
  DEPENDS cache runtime templates)
target_link_libraries(shapejit_jit PRIVATE shapejit_llvm)
# So that a change to a template does not recompile the rest.
set_source_files_properties(${embedded} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

file(RELATIVE_PATH from_bin /${CMAKE_INSTALL_BINDIR} /${SHAPEJIT_WORKER_DIR})
file(RELATIVE_PATH from_lib /${CMAKE_INSTALL_LIBDIR} /${SHAPEJIT_WORKER_DIR})
target_compile_definitions(shapejit_jit PRIVATE
  SJ_HOST_TRIPLE="${SHAPEJIT_HOST_TRIPLE}"
  SJ_LLVM_VERSION="${SHAPEJIT_LLVM_VERSION}"
  SJ_VERSION="${PROJECT_VERSION}"
  SJ_WORKERS_FROM_BIN="${from_bin}"
  SJ_WORKERS_FROM_LIB="${from_lib}")

add_subdirectory(workers)
add_dependencies(shapejit_jit shapejit_workers)
