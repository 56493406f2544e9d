# Finds the libraries. LLVM is linked statically and hidden, so that the library
# does not need it at run time and cannot clash with a host's own copy.

find_package(Threads REQUIRED)

# shapejit_find_package(<name> <argument of find_package>...)
macro(shapejit_find_package name)
  find_package(${name} ${ARGN} QUIET)
  if(NOT ${name}_FOUND)
    shapejit_missing(${name})
  endif()
endmacro()

# shapejit_find_library(<variable> <name> <argument of find_library>...)
function(shapejit_find_library variable name)
  if(SHAPEJIT_STANDALONE)
    set(CMAKE_FIND_LIBRARY_SUFFIXES .a .so)
  endif()
  find_library(${variable} ${name} ${ARGN})
  if(NOT ${variable})
    shapejit_missing(lib${name})
  endif()
endfunction()

shapejit_find_package(absl CONFIG)
shapejit_find_package(CLI11 CONFIG)
shapejit_find_package(nlohmann_json CONFIG)
# The simulator's fibers.
if(NOT SHAPEJIT_STANDALONE)
  set(Boost_USE_STATIC_LIBS ON)
endif()
shapejit_find_package(Boost CONFIG COMPONENTS context)
if(NOT TARGET Boost::context)
  shapejit_missing(Boost.Context)
endif()
# Only the worker for a remote cache links these.
shapejit_find_package(CURL 7.80)
shapejit_find_library(SHAPEJIT_SODIUM sodium)
if(SHAPEJIT_BUILD_PYTHON)
  shapejit_find_package(Python 3.10 COMPONENTS Interpreter Development.Module)
endif()

# Pass -DSHAPEJIT_LLVM_CONFIG=/path/to/llvm-config to choose another LLVM.
function(shapejit_has_clang result candidate)
  execute_process(COMMAND ${candidate} --includedir OUTPUT_VARIABLE folder
                  OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT EXISTS ${folder}/clang/Tooling/Tooling.h)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(SHAPEJIT_LLVM_CONFIG
  NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config-22 llvm-config
  VALIDATOR shapejit_has_clang)

function(shapejit_ask_llvm result)
  execute_process(COMMAND ${SHAPEJIT_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${result} ${answer} PARENT_SCOPE)
endfunction()

if(SHAPEJIT_LLVM_CONFIG)
  shapejit_ask_llvm(SHAPEJIT_LLVM_VERSION --version)
endif()
if(NOT SHAPEJIT_LLVM_VERSION VERSION_GREATER_EQUAL 19)
  shapejit_missing("LLVM and clang 19 to 22")
endif()
shapejit_ask_llvm(SHAPEJIT_HOST_TRIPLE --host-target)
shapejit_ask_llvm(llvm_include_dir --includedir)
shapejit_ask_llvm(llvm_library_dir --libdir)
shapejit_ask_llvm(llvm_archives --link-static --libfiles orcjit)
shapejit_find_library(SHAPEJIT_ZLIB z)
shapejit_find_library(SHAPEJIT_ZSTD zstd)

# ORC's object layer, for the host. The linker keeps only what that needs.
add_library(shapejit_llvm INTERFACE)
target_include_directories(shapejit_llvm SYSTEM INTERFACE ${llvm_include_dir})
target_link_libraries(shapejit_llvm INTERFACE
  ${llvm_archives} ${SHAPEJIT_ZLIB} ${SHAPEJIT_ZSTD})

# The whole compiler, for the worker.
add_library(shapejit_libclang INTERFACE)
target_include_directories(shapejit_libclang SYSTEM INTERFACE ${llvm_include_dir})
if(SHAPEJIT_STANDALONE)
  file(GLOB clang_archives ${llvm_library_dir}/libclang[A-Z]*.a)
  shapejit_ask_llvm(all_archives --link-static --libfiles)
  target_link_libraries(shapejit_libclang INTERFACE
    "$<LINK_GROUP:RESCAN,${clang_archives};${all_archives}>"
    ${SHAPEJIT_ZLIB} ${SHAPEJIT_ZSTD} rt)
else()
  shapejit_find_library(SHAPEJIT_CLANG_LIBRARY clang-cpp PATHS ${llvm_library_dir}
                        NO_DEFAULT_PATH)
  shapejit_ask_llvm(llvm_shared --link-shared --libfiles)
  target_link_libraries(shapejit_libclang INTERFACE
    ${SHAPEJIT_CLANG_LIBRARY} ${llvm_shared})
endif()
