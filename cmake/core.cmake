# Builds the Rust core. Defines the target tessera_cargo, and sets:
#   core_archive      the static library that cargo makes, copied into this build tree
#   core_system_libs  the system libraries that it needs

find_program(TESSERA_CARGO cargo
             HINTS ENV PATH PATHS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin"
                                  "$ENV{USERPROFILE}/.cargo/bin"
             DOC "The cargo that builds Tessera's core")
if(NOT TESSERA_CARGO)
    file(STRINGS Cargo.toml rust_version REGEX "^rust-version = ")
    string(REGEX MATCH "[0-9.]+" rust_version "${rust_version}")
    message(FATAL_ERROR
        "Tessera: cargo was not found.\n"
        "Building Tessera from source needs Rust ${rust_version} or later. Install it from "
        "https://rustup.rs, or set TESSERA_CARGO to cargo's path. A prebuilt archive needs no "
        "Rust: unpack it and use find_package(tessera).")
endif()
get_filename_component(cargo_folder "${TESSERA_CARGO}" DIRECTORY)
find_program(TESSERA_RUSTC rustc HINTS "${cargo_folder}" DOC "The rustc that cargo runs")
mark_as_advanced(TESSERA_RUSTC)

# The target is always named, or one in cargo's own settings would decide what is built and where.
if(TESSERA_RUST_TARGET)
    set(rust_target "${TESSERA_RUST_TARGET}")
elseif(CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "Tessera: to cross-compile, set TESSERA_RUST_TARGET to a Rust target.")
else()
    execute_process(COMMAND "${TESSERA_RUSTC}" --version --verbose
                    WORKING_DIRECTORY "${PROJECT_BINARY_DIR}"
                    OUTPUT_VARIABLE about_rustc ERROR_VARIABLE about_rustc)
    if(NOT about_rustc MATCHES "host: ([^\r\n]+)")
        message(FATAL_ERROR "Tessera: ${TESSERA_RUSTC} does not work:\n${about_rustc}")
    endif()
    set(rust_target "${CMAKE_MATCH_1}")
endif()

# An empty crate needs the same system libraries as the core, and rustc names them at once.
set(probe "${PROJECT_BINARY_DIR}/probe")
file(WRITE "${probe}/probe.rs" "")
execute_process(
    COMMAND "${TESSERA_RUSTC}" --target "${rust_target}" --crate-type staticlib --color never
            --print native-static-libs probe.rs
    WORKING_DIRECTORY "${probe}" RESULT_VARIABLE probe_status ERROR_VARIABLE probe_notes)
file(REMOVE_RECURSE "${probe}")
if(NOT probe_status EQUAL 0 OR NOT probe_notes MATCHES "native-static-libs: ([^\r\n]*)")
    message(FATAL_ERROR "Tessera: ${TESSERA_RUSTC} does not work (${probe_status}):\n${probe_notes}")
endif()
string(REPLACE " " ";" core_system_libs "${CMAKE_MATCH_1}")
# The compiler driver picks the C runtime and the unwinder, static or shared as the host wishes.
list(FILTER core_system_libs EXCLUDE REGEX "^(-l(c|gcc_s|System)|/defaultlib:.*)$")

get_filename_component(cargo_dir "${TESSERA_CARGO_TARGET_DIR}" ABSOLUTE
                       BASE_DIR "${CMAKE_BINARY_DIR}")
set(archive_name "${CMAKE_STATIC_LIBRARY_PREFIX}tessera${CMAKE_STATIC_LIBRARY_SUFFIX}")
set(core_archive "${PROJECT_BINARY_DIR}/core/${archive_name}")
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/core")

add_custom_target(tessera_cargo
    COMMAND "${CMAKE_COMMAND}" "-Dcargo=${TESSERA_CARGO}" "-Drustc=${TESSERA_RUSTC}"
            "-Dmanifest=${PROJECT_SOURCE_DIR}/Cargo.toml" "-Dcargo_dir=${cargo_dir}"
            "-Dtarget=${rust_target}" "-Dthreads=$<BOOL:${TESSERA_THREADS}>"
            "-Djson=$<BOOL:${TESSERA_JSON}>"
            "-Darchive=${core_archive}" -P "${CMAKE_CURRENT_LIST_DIR}/run-cargo.cmake"
    BYPRODUCTS "${core_archive}"
    COMMENT "Building Tessera's core"
    USES_TERMINAL VERBATIM)
