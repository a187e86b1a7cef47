cmake_minimum_required(VERSION 3.16...3.25)

file(STRINGS Cargo.toml version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(tessera VERSION ${version} LANGUAGES C
        DESCRIPTION "An entity component system for C and C++ engines")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
option(TESSERA_THREADS "Build the thread pool that runs parallel loops" ON)
option(TESSERA_JSON "Build the reader and the writer of scenes in JSON" ON)
option(TESSERA_STRICT "Make an ignored failure or a misspelt hook a compile error" OFF)
option(TESSERA_INSTALL "Add Tessera's files to cmake --install" ${is_top_level})
# A copy from crates.io has no tools folder.
if(is_top_level AND NOT CMAKE_CROSSCOMPILING AND EXISTS "${PROJECT_SOURCE_DIR}/tools")
    set(builds_tool ON)
else()
    set(builds_tool OFF)
endif()
option(TESSERA_TOOL "Build the tessera-save command" ${builds_tool})
set(TESSERA_RUST_TARGET "" CACHE STRING "Rust's target triple, when cross-compiling")
set(TESSERA_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH
    "Where cargo builds. Several build trees can share one")

include(cmake/rust.cmake)
include(cmake/core.cmake)
include(cmake/libraries.cmake)
include(cmake/tessera-dll.cmake)
include(cmake/tessera-lab.cmake)
if(TESSERA_TOOL)
    include(cmake/tool.cmake)
endif()
if(TESSERA_INSTALL)
    include(cmake/install.cmake)
endif()
