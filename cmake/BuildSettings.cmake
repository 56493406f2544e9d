# Compiler settings and the layout of the build folder.

include(GNUInstallDirs)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
if(SHAPEJIT_STANDALONE)
  # libgcc stays shared, since a host's exceptions pass through our frames.
  add_link_options(-static-libstdc++ LINKER:--exclude-libs,ALL)
endif()
if(SHAPEJIT_WERROR)
  add_compile_options(-Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports these falsely inside libstdc++'s string and variant.
  add_compile_options(-Wno-restrict $<$<COMPILE_LANGUAGE:CXX>:-Wno-maybe-uninitialized>)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # Later ones take the items of any temporary span to dangle.
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>)
endif()
if(SHAPEJIT_SANITIZE)
  add_compile_options(-fsanitize=${SHAPEJIT_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${SHAPEJIT_SANITIZE})
  add_compile_definitions(SJ_SANITIZED)
  # This check reads the bytes before a function, which a kernel may not have.
  add_compile_options($<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
endif()

# The build folder has the layout of an installation, so that the library finds
# its workers by the same relative path in both.
set(SHAPEJIT_WORKER_DIR ${CMAKE_INSTALL_LIBEXECDIR}/shapejit)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
