# Builds the Rust core. Defines the target tessera_cargo, and sets core_archive to the static library
# that cargo makes, copied into this build tree.

get_filename_component(cargo_dir "${TESSERA_CARGO_TARGET_DIR}" ABSOLUTE
                       BASE_DIR "${CMAKE_BINARY_DIR}")
set(archive_name "${CMAKE_STATIC_LIBRARY_PREFIX}tessera${CMAKE_STATIC_LIBRARY_SUFFIX}")
set(core_archive "${PROJECT_BINARY_DIR}/core/${archive_name}")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/core")

add_custom_target(tessera_cargo
    COMMAND "${CMAKE_COMMAND}" "-Dcargo=${TESSERA_CARGO}" "-Drustc=${TESSERA_RUSTC}"
            "-Dmanifest=${PROJECT_SOURCE_DIR}/Cargo.toml" "-Dcargo_dir=${cargo_dir}"
            "-Dtarget=${rust_target}" "-Dthreads=$<BOOL:${TESSERA_THREADS}>"
            "-Djson=$<BOOL:${TESSERA_JSON}>" "-Dar=${CMAKE_AR}"
            "-Darchive=${core_archive}" -P "${CMAKE_CURRENT_LIST_DIR}/run-cargo.cmake"
    BYPRODUCTS "${core_archive}"
    COMMENT "Building Tessera's core"
    USES_TERMINAL VERBATIM)
