# Finds abseil and LLVM. LLVM is linked statically and hidden, so that the library
# does not need it at run time and cannot clash with a host's own copy.

find_package(Threads REQUIRED)

# Someone who builds with pip learns of all the packages at the first failure.
function(shapejit_missing what)
  message(FATAL_ERROR
    "shapejit needs ${what}. On Debian or Ubuntu, this installs all that it needs:\n"
    "  sudo apt-get install llvm-19-dev libclang-19-dev libclang-cpp19-dev libzstd-dev"
    " zlib1g-dev libabsl-dev libboost-context-dev libcli11-dev nlohmann-json3-dev")
endfunction()

find_package(absl CONFIG QUIET)
if(NOT absl_FOUND)
  shapejit_missing(abseil)
endif()

# The simulator's fibers.
set(Boost_USE_STATIC_LIBS ON)
find_package(Boost CONFIG REQUIRED COMPONENTS context)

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
shapejit_ask_llvm(llvm_shared --link-shared --libfiles)
find_library(SHAPEJIT_CLANG_LIBRARY clang-cpp PATHS ${llvm_library_dir}
             NO_DEFAULT_PATH REQUIRED)
find_library(SHAPEJIT_ZLIB NAMES z REQUIRED)
find_library(SHAPEJIT_ZSTD NAMES zstd REQUIRED)

# ORC's object layer, for the host. The linker keeps only what that needs.
add_library(shapejit_llvm INTERFACE)
target_include_directories(shapejit_llvm SYSTEM INTERFACE ${llvm_include_dir})
target_link_libraries(shapejit_llvm INTERFACE
  ${llvm_archives} ${SHAPEJIT_ZLIB} ${SHAPEJIT_ZSTD})

# The whole compiler, for the worker.
add_library(shapejit_libclang INTERFACE)
target_include_directories(shapejit_libclang SYSTEM INTERFACE ${llvm_include_dir})
target_link_libraries(shapejit_libclang INTERFACE
  ${SHAPEJIT_CLANG_LIBRARY} ${llvm_shared})
