# Finds a Rust that can build the core, or says how to get one. Sets TESSERA_CARGO, TESSERA_RUSTC and:
#   rust_target       the target triple
#   core_system_libs  the system libraries that the core needs

file(STRINGS Cargo.toml rust_version REGEX "^rust-version = ")
string(REGEX MATCH "[0-9.]+" rust_version "${rust_version}")

find_program(TESSERA_CARGO cargo
             HINTS ENV PATH PATHS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin"
                                  "$ENV{USERPROFILE}/.cargo/bin"
             DOC "The cargo that builds Tessera's core" NO_CMAKE_FIND_ROOT_PATH)
if(NOT TESSERA_CARGO)
    message(FATAL_ERROR
        "Tessera: cargo was not found.\n"
        "Building Tessera from source needs Rust ${rust_version} or later. Install it from "
        "https://rustup.rs, or set TESSERA_CARGO to cargo's path. A prebuilt archive needs no "
        "Rust: unpack it and use find_package(tessera).")
endif()
get_filename_component(cargo_folder "${TESSERA_CARGO}" DIRECTORY)
find_program(TESSERA_RUSTC rustc HINTS "${cargo_folder}" DOC "The rustc that cargo runs"
             NO_CMAKE_FIND_ROOT_PATH)
mark_as_advanced(TESSERA_RUSTC)

execute_process(COMMAND "${TESSERA_RUSTC}" --version --verbose
                WORKING_DIRECTORY "${PROJECT_BINARY_DIR}"
                OUTPUT_VARIABLE about_rustc ERROR_VARIABLE about_rustc)
if(NOT about_rustc MATCHES "host: ([^\r\n]+).*release: ([0-9.]+)")
    message(FATAL_ERROR "Tessera: ${TESSERA_RUSTC} does not work:\n${about_rustc}")
endif()
set(rust_host "${CMAKE_MATCH_1}")
if(CMAKE_MATCH_2 VERSION_LESS rust_version)
    message(FATAL_ERROR
        "Tessera needs Rust ${rust_version} or later, and ${TESSERA_RUSTC} is ${CMAKE_MATCH_2}. Run:\n"
        "  rustup update stable && rustup default stable\n")
endif()

# The target is always named, or one in cargo's own settings would decide what is built and where.
# On Windows the C compiler decides, since Rust's host may be of the other ABI.
set(windows_x64 OFF)
if(WIN32 AND CMAKE_SIZEOF_VOID_P EQUAL 8
   AND "${CMAKE_C_COMPILER_ARCHITECTURE_ID}${CMAKE_SYSTEM_PROCESSOR}" MATCHES "^(x64|x86_64|AMD64)")
    set(windows_x64 ON)
endif()
if(TESSERA_RUST_TARGET)
    set(rust_target "${TESSERA_RUST_TARGET}")
elseif(EMSCRIPTEN)
    set(rust_target wasm32-unknown-emscripten)
elseif(windows_x64 AND MSVC)
    set(rust_target x86_64-pc-windows-msvc)
elseif(windows_x64 AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
    set(rust_target x86_64-pc-windows-gnu)
elseif(CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "Tessera: to cross-compile, set TESSERA_RUST_TARGET to a Rust target. "
                        "`rustc --print target-list` names them.")
else()
    set(rust_target "${rust_host}")
endif()

# An empty crate needs the same system libraries as the core, and rustc names them at once.
set(probe "${PROJECT_BINARY_DIR}/probe")
file(WRITE "${probe}/probe.rs" "")
execute_process(
    COMMAND "${TESSERA_RUSTC}" --target "${rust_target}" --crate-type staticlib --color never
            --print native-static-libs probe.rs
    WORKING_DIRECTORY "${probe}" RESULT_VARIABLE probe_status ERROR_VARIABLE probe_notes)
file(REMOVE_RECURSE "${probe}")
if(probe_notes MATCHES "E0463")
    message(FATAL_ERROR "Tessera: Rust has no standard library for ${rust_target}. Run:\n"
                        "  rustup target add ${rust_target}\n")
elseif(NOT probe_status EQUAL 0 OR NOT probe_notes MATCHES "native-static-libs: *([^\r\n]*)")
    message(FATAL_ERROR "Tessera: ${TESSERA_RUSTC} does not work (${probe_status}):\n${probe_notes}")
endif()
string(REPLACE " " ";" core_system_libs "${CMAKE_MATCH_1}")
# The compiler driver picks the C runtime and the unwinder, static or shared as the host wishes.
list(FILTER core_system_libs EXCLUDE REGEX "^(-l(c|gcc_s|System)|/defaultlib:.*)$")
