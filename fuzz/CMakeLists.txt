file(GLOB sources CONFIGURE_DEPENDS *_fuzzer.cc)

add_library(shapejit_fuzzing INTERFACE)
shapejit_export_folder(shapejit_fuzzing INTERFACE fuzz)
target_link_libraries(shapejit_fuzzing INTERFACE shapejit_tools)

if(SHAPEJIT_BUILD_FUZZERS)
  if(NOT SHAPEJIT_SANITIZE MATCHES fuzzer-no-link)
    message(FATAL_ERROR "The fuzzers need clang, and fuzzer-no-link in "
                        "SHAPEJIT_SANITIZE. scripts/fuzz sets both.")
  endif()
  foreach(source ${sources})
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE shapejit_fuzzing)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
elseif(SHAPEJIT_BUILD_TESTS)
  # Only compiled, so that they keep up with the code. They are joined into one
  # file, in which each entry point gets a name of its own.
  add_library(shapejit_fuzzer_sources OBJECT ${sources})
  target_link_libraries(shapejit_fuzzer_sources PRIVATE shapejit_fuzzing)
  target_compile_options(shapejit_fuzzer_sources PRIVATE -O0)
  set_target_properties(shapejit_fuzzer_sources PROPERTIES
    UNITY_BUILD_UNIQUE_ID LLVMFuzzerTestOneInput)
endif()
