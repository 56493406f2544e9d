# Someone who builds with pip learns of all the packages at the first failure.
function(shapejit_missing what)
  set(packages g++ llvm-19-dev libclang-19-dev libclang-cpp19-dev libzstd-dev zlib1g-dev
      libabsl-dev libboost-context-dev libcli11-dev nlohmann-json3-dev
      libcurl4-openssl-dev libsodium-dev)
  if(SHAPEJIT_BUILD_PYTHON)
    list(APPEND packages python3-dev)
  endif()
  list(JOIN packages " " packages)
  message(FATAL_ERROR
    "shapejit needs ${what}. On Debian or Ubuntu, this installs all that it needs:\n"
    "  sudo apt-get install ${packages}")
endfunction()

# Before CMake looks for one, since its own error gives no advice.
function(shapejit_require_compiler)
  if(CMAKE_CXX_COMPILER OR CMAKE_TOOLCHAIN_FILE OR DEFINED ENV{CXX})
    return()
  endif()
  find_program(compiler NAMES c++ g++ clang++ NO_CACHE)
  if(NOT compiler)
    shapejit_missing("a C++ compiler")
  endif()
endfunction()
