add_executable(stuck_worker stuck_worker.cc)
target_link_libraries(stuck_worker PRIVATE shapejit_serve)

shapejit_add_test(guest shapejit shapejit_jit)
target_compile_definitions(guest_test PRIVATE
  SJ_STUCK_WORKER="$<TARGET_FILE:stuck_worker>")
add_dependencies(guest_test stuck_worker)

# A sanitizer has its own heap and opens files, and a sanitized library loads
# only into a sanitized program.
if(SHAPEJIT_SANITIZE)
  return()
endif()

add_subdirectory(heap)

add_executable(load_only load_only.c)
target_link_libraries(load_only PRIVATE shapejit)
shapejit_register_test(guest_loading
  sh -c "ulimit -c 0 && \"$0\" && ! \"$0\" /dev/null" $<TARGET_FILE:load_only>)

set(guide ${PROJECT_SOURCE_DIR}/docs/embedding.md)
shapejit_register_test(guest_guide_commands
  ${CMAKE_COMMAND} -E env SOURCE=${PROJECT_SOURCE_DIR} BUILD=${PROJECT_BINARY_DIR}
  bash ${PROJECT_SOURCE_DIR}/tests/precompile/guide_test.sh
  ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${guide})
shapejit_register_test(guest_guide_quotes
  bash ${CMAKE_CURRENT_SOURCE_DIR}/quotes_test.sh ${guide}
  ${PROJECT_SOURCE_DIR}/examples/engine.cc)
