# Builds and installs the tessera-save command. It is a crate of its own, with its own lock file.

set(tool_dir "${cargo_dir}/tool")
set(tool "${tool_dir}/${rust_target}/release/tessera-save${CMAKE_EXECUTABLE_SUFFIX}")
add_custom_target(tessera_save ALL
    COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS --unset=MFLAGS "RUSTC=${TESSERA_RUSTC}"
            "${TESSERA_CARGO}" build --locked --release --target "${rust_target}"
            --target-dir "${tool_dir}"
            --manifest-path "${PROJECT_SOURCE_DIR}/tools/tessera-save/Cargo.toml"
    COMMENT "Building tessera-save"
    USES_TERMINAL VERBATIM)

if(TESSERA_INSTALL)
    include(GNUInstallDirs)
    install(PROGRAMS "${tool}" DESTINATION "${CMAKE_INSTALL_BINDIR}")
endif()
