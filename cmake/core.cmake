# Builds the Rust core. Defines the target tessera_cargo, and sets:
#   core_archive      the static library that cargo makes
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

set(target_flags "")
if(TESSERA_RUST_TARGET)
    set(target_flags --target "${TESSERA_RUST_TARGET}")
elseif(CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "Tessera: to cross-compile, set TESSERA_RUST_TARGET to a Rust target.")
endif()

# An empty crate needs the same system libraries as the core, and rustc names them at once.
set(probe "${PROJECT_BINARY_DIR}/probe")
file(WRITE "${probe}/probe.rs" "")
execute_process(
    COMMAND "${TESSERA_RUSTC}" ${target_flags} --crate-type staticlib --color never
            --print native-static-libs probe.rs
    WORKING_DIRECTORY "${probe}" RESULT_VARIABLE probe_status ERROR_VARIABLE probe_notes)
file(REMOVE_RECURSE "${probe}")
if(NOT probe_status EQUAL 0 OR NOT probe_notes MATCHES "native-static-libs: ([^\r\n]*)")
    message(FATAL_ERROR "Tessera: ${TESSERA_RUSTC} does not work (${probe_status}):\n${probe_notes}")
endif()
string(REPLACE " " ";" core_system_libs "${CMAKE_MATCH_1}")
# The compiler driver picks the C runtime and the unwinder, static or shared as the host wishes.
list(FILTER core_system_libs EXCLUDE REGEX "^(-l(c|gcc_s|System)|/defaultlib:.*)$")

set(feature_flags --no-default-features)
if(TESSERA_THREADS)
    list(APPEND feature_flags --features threads)
endif()

get_filename_component(cargo_dir "${TESSERA_CARGO_TARGET_DIR}" ABSOLUTE
                       BASE_DIR "${CMAKE_BINARY_DIR}")
set(archive_name "${CMAKE_STATIC_LIBRARY_PREFIX}tessera${CMAKE_STATIC_LIBRARY_SUFFIX}")
get_filename_component(core_archive "${cargo_dir}/${TESSERA_RUST_TARGET}/dist/${archive_name}"
                       ABSOLUTE)

# Always optimised, whatever the build type. It runs on every build, since cargo knows best what is
# out of date. --locked keeps it from writing to the source tree. Make names a job server that it
# does not pass on, which cargo would warn about. A newer Rust's lints are not the host's concern.
add_custom_target(tessera_cargo
    COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS --unset=MFLAGS "RUSTC=${TESSERA_RUSTC}"
            "${TESSERA_CARGO}" rustc --locked --lib --crate-type staticlib --profile dist
            ${feature_flags} ${target_flags} --target-dir "${cargo_dir}"
            --manifest-path "${PROJECT_SOURCE_DIR}/Cargo.toml" -- --cap-lints allow
    BYPRODUCTS "${core_archive}"
    COMMENT "Building Tessera's core"
    USES_TERMINAL VERBATIM)
