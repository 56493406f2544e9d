shapejit_add_test(api shapejit)

shapejit_register_test(api_exports ${CMAKE_COMMAND}
  -DLIBRARY=$<TARGET_FILE:shapejit>
  -DHEADER=${PROJECT_SOURCE_DIR}/include/shapejit/shapejit.h
  -DNM=${CMAKE_NM} -DREADELF=${CMAKE_READELF}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)
