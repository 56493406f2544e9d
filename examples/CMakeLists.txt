# This folder also builds by itself, against an installation.
cmake_minimum_required(VERSION 3.25)
project(shapejit_examples LANGUAGES C CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(shapejit CONFIG REQUIRED)
endif()

foreach(source engine.cc moe_routing.cc remainders.c)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE shapejit::shapejit)
endforeach()

# The C API asks for nothing newer.
set_target_properties(remainders PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(remainders PRIVATE -Wpedantic)
if(SHAPEJIT_SANITIZE)
  # A sanitized library needs the C++ part of the sanitizers' runtime.
  set_target_properties(remainders PROPERTIES LINKER_LANGUAGE CXX)
endif()
