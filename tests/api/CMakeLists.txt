shapejit_add_test(api shapejit)

add_executable(from_c_test consumer/from_c.c)
set_target_properties(from_c_test PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_compile_options(from_c_test PRIVATE -Wpedantic)
target_link_libraries(from_c_test PRIVATE shapejit)
shapejit_register_test(api_from_c from_c_test)

shapejit_register_test(api_exports ${CMAKE_COMMAND}
  -DLIBRARY=$<TARGET_FILE:shapejit>
  -DHEADER=${PROJECT_SOURCE_DIR}/include/shapejit/shapejit.h
  -DNM=${CMAKE_NM} -DREADELF=${CMAKE_READELF}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)

# A sanitized library loads only into a sanitized program.
if(NOT SHAPEJIT_SANITIZE)
  shapejit_register_test(api_install ${CMAKE_COMMAND}
    -DBUILD=${PROJECT_BINARY_DIR} -DSCRATCH=${CMAKE_CURRENT_BINARY_DIR}/install
    -DGENERATOR=${CMAKE_GENERATOR} -DC_COMPILER=${CMAKE_C_COMPILER}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/install.cmake)
endif()
