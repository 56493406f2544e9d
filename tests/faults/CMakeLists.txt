shapejit_add_test(faults shapejit_tools)
target_compile_definitions(faults_test PRIVATE SJ_CLI="$<TARGET_FILE:shapejit_cli>")
add_dependencies(faults_test shapejit_cli)
