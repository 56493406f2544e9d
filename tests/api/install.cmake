# An installation that has been moved serves another CMake project, and finds
# its own compiler worker.

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE ${SCRATCH})
run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${SCRATCH}/first)
file(RENAME ${SCRATCH}/first ${SCRATCH}/moved)
run(${CMAKE_COMMAND} -S ${CMAKE_CURRENT_LIST_DIR}/consumer -B ${SCRATCH}/build
    -G ${GENERATOR} -DCMAKE_C_COMPILER=${C_COMPILER}
    -DCMAKE_PREFIX_PATH=${SCRATCH}/moved)
run(${CMAKE_COMMAND} --build ${SCRATCH}/build)

set(ENV{SHAPEJIT_CACHE_DIR} ${SCRATCH}/cache)
run(${SCRATCH}/build/from_c)
run(${SCRATCH}/moved/bin/shapejit run fmod 7 2)
file(REMOVE_RECURSE ${SCRATCH})
