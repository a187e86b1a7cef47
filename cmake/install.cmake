# Every installed file finds the others by a relative path, so that the prefix can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/tessera")
# In a shared prefix, "lab" would say nothing about whose headers these are.
set(lab_dir "${CMAKE_INSTALL_INCLUDEDIR}/tessera-lab")

install(TARGETS tessera_shared tessera_static EXPORT tessera-targets
        INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(TARGETS tessera_lab EXPORT tessera-targets INCLUDES DESTINATION "${lab_dir}")
install(DIRECTORY include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}" PATTERN lab EXCLUDE)
install(DIRECTORY include/lab/ DESTINATION "${lab_dir}")
install(FILES LICENSE-APACHE LICENSE-MIT DESTINATION "${CMAKE_INSTALL_DATADIR}/doc/tessera")
install(FILES gdb/tessera_gdb.py DESTINATION "${CMAKE_INSTALL_DATADIR}/tessera/gdb")

install(EXPORT tessera-targets NAMESPACE tessera:: DESTINATION "${package_dir}")
write_basic_package_version_file(tessera-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/tessera-config.cmake cmake/tessera-dll.cmake cmake/tessera-lab.cmake
              "${PROJECT_BINARY_DIR}/tessera-config-version.cmake"
        DESTINATION "${package_dir}")

set(pc_dir "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
file(RELATIVE_PATH pc_to_prefix "${pc_dir}" "${CMAKE_INSTALL_PREFIX}")
file(RELATIVE_PATH pc_to_includes "${pc_dir}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN core_system_libs " " pc_system_libs)
configure_file(cmake/tessera.pc.in tessera.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/tessera.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
