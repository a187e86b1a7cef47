# An overlay port, which builds the checkout that it lies in. It needs Rust.
get_filename_component(SOURCE_PATH "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

# Both libraries are installed whatever the triplet's linkage, and the target that you link decides.
set(VCPKG_POLICY_DLLS_IN_STATIC_LIBRARY enabled)

# The debug and release builds share one core, which is always optimised.
set(options "-DTESSERA_CARGO_TARGET_DIR=${CURRENT_BUILDTREES_DIR}/cargo" -DTESSERA_TOOL=OFF)
if(TESSERA_RUST_TARGET)
    list(APPEND options "-DTESSERA_RUST_TARGET=${TESSERA_RUST_TARGET}")
endif()
vcpkg_cmake_configure(SOURCE_PATH "${SOURCE_PATH}" OPTIONS ${options})
vcpkg_cmake_install()
vcpkg_cmake_config_fixup(CONFIG_PATH lib/cmake/tessera)
vcpkg_fixup_pkgconfig()

file(REMOVE_RECURSE "${CURRENT_PACKAGES_DIR}/debug/include" "${CURRENT_PACKAGES_DIR}/debug/share"
                    "${CURRENT_PACKAGES_DIR}/share/doc")
vcpkg_install_copyright(FILE_LIST "${SOURCE_PATH}/LICENSE-MIT" "${SOURCE_PATH}/LICENSE-APACHE")
