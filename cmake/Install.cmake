# An installation holds no absolute path to itself, so it can be moved.

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/shapejit)
install(TARGETS shapejit EXPORT shapejit)
install(TARGETS shapejit_cli)
install(DIRECTORY include/shapejit TYPE INCLUDE)
install(EXPORT shapejit NAMESPACE shapejit:: FILE shapejitConfig.cmake
        DESTINATION ${package_dir})
write_basic_package_version_file(shapejitConfigVersion.cmake
                                 COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/shapejitConfigVersion.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH prefix_from_pc /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
configure_file(cmake/shapejit.pc.in shapejit.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/shapejit.pc
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
