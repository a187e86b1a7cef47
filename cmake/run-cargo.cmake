# Run with cmake -P on every build, since cargo knows best what is out of date. It builds the core,
# and brings this build tree's own copy of the archive up to date.
#
# Cargo's archive will not do as an input of the build. It is overwritten by a build with other
# features or flags, perhaps another tree's, and comes back from cargo's cache with its old date.

# Make names a job server that it does not pass on, which cargo would warn about.
unset(ENV{MAKEFLAGS})
unset(ENV{MFLAGS})
set(ENV{RUSTC} "${rustc}")

set(features --no-default-features)
if(threads)
    list(APPEND features --features threads)
endif()
if(json)
    list(APPEND features --features json)
endif()

# A core that unwinds would force -fwasm-exceptions on its host, and one without atomics would
# refuse -pthread. This one links with any host.
if(target MATCHES "emscripten$")
    set(ENV{CARGO_PROFILE_DIST_PANIC} abort)
    set(rustc_flags -Ctarget-feature=+atomics,+bulk-memory)
endif()

# Cargo's own lock ends before the copy is made.
file(LOCK "${cargo_dir}/tessera-cmake.lock")

# Always optimised, whatever the build type. --locked keeps it from writing to the source tree. A
# newer Rust's lints are not the host's concern.
execute_process(
    COMMAND "${cargo}" rustc --locked --lib --crate-type staticlib --profile dist ${features}
            --target "${target}" --target-dir "${cargo_dir}" --manifest-path "${manifest}"
            -- --cap-lints allow ${rustc_flags}
    RESULT_VARIABLE status)
if(NOT status EQUAL 0)
    message(FATAL_ERROR "Tessera: cargo failed (${status}).")
endif()

get_filename_component(name "${archive}" NAME)
set(built "${cargo_dir}/${target}/dist/${name}")

# Rust's arithmetic helpers come compiled without atomics, so -pthread would refuse them. Emscripten
# has the same functions.
if(target MATCHES "emscripten$")
    configure_file("${built}" "${archive}.trimmed" COPYONLY)
    set(built "${archive}.trimmed")
    execute_process(COMMAND "${ar}" t "${built}" OUTPUT_VARIABLE members)
    string(REGEX MATCHALL "compiler_builtins-[^\n]*\n" helpers "${members}")
    file(WRITE "${archive}.helpers" ${helpers} "")
    execute_process(COMMAND "${ar}" d "${built}" "@${archive}.helpers" RESULT_VARIABLE status)
    if(NOT status EQUAL 0)
        message(FATAL_ERROR "Tessera: ${ar} failed on ${built} (${status}).")
    endif()
endif()

execute_process(COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${built}" "${archive}"
                RESULT_VARIABLE status)
if(NOT status EQUAL 0)
    message(FATAL_ERROR "Tessera: cannot copy ${built}.")
endif()
