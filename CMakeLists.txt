cmake_minimum_required(VERSION 3.25)
project(shapejit VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Tensor operators for sizes known only at run time")

option(SHAPEJIT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SHAPEJIT_BUILD_BENCHMARKS "Build the benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(SHAPEJIT_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(SHAPEJIT_WERROR "Treat warnings as errors" OFF)
set(SHAPEJIT_SANITIZE "" CACHE STRING "Sanitizers, as in address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(BuildSettings)
include(Dependencies)
include(Layers)

foreach(folder base shape templates cache runtime jit ops program api tools)
  add_subdirectory(${folder})
endforeach()
include(Install)

if(SHAPEJIT_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(SHAPEJIT_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(SHAPEJIT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
