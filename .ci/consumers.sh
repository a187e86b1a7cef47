# shellcheck shell=bash
# For the checks that build a program outside the checkout. Leaves the check in a scratch folder.
source .ci/common.sh
enter_scratch

# The routes share one optimised build of the core.
# shellcheck disable=SC2034
shared_core=-DTESSERA_CARGO_TARGET_DIR=$root/target
unset LD_LIBRARY_PATH
export CMAKE_BUILD_PARALLEL_LEVEL
CMAKE_BUILD_PARALLEL_LEVEL=$(nproc)

# Unpacks the archive and moves it. Sets `prefix` to where it ends up.
unpack_archive() {
    local archive
    archive=$("$root/scripts/package" 2>package.log) || fail "$(cat package.log)"
    tar -xzf "$archive"
    prefix=$PWD/moved
    mv "$(basename "$archive" .tar.gz)" "$prefix"
}

# Replaces the PATH with one that has every program but Rust's.
hide_rust() {
    mkdir "$scratch/bin"
    find /usr/bin "$(command -v cmake)" -maxdepth 1 ! -type d ! -name 'cargo*' ! -name 'rust*' \
        -print | awk -F/ '!seen[$NF]++' |
        xargs -d '\n' ln -s -t "$scratch/bin"
    export PATH=$scratch/bin HOME=$scratch
    unset CARGO_HOME
    ! command -v cargo rustc || fail "Rust is still on the PATH"
}

runs_the_example() {
    "$1" >example.out || fail "$1 failed"
    diff "$root/cpp_example/main.expected" example.out || fail "$1 printed something else"
}

runs_the_lab_example() {
    [ "$("$@" | xargs)" = "1 0 0 5" ] || fail "$* did not print 1 0 0 5"
}

needs_shared_library() {
    readelf -d "$1" | grep 'NEEDED.*libtessera' >/dev/null
}

# build_consumer TREE CMAKE_ARGUMENT…: builds .ci/fixtures/consumer in Debug.
build_consumer() {
    cp -r "$root/.ci/fixtures/consumer" "$root/cpp_example" .
    cp "$root/.ci/fixtures/lab/src/main.cpp" consumer/lab.cpp
    quietly cmake -S consumer -B "$1" -DCMAKE_BUILD_TYPE=Debug "${@:2}"
    quietly cmake --build "$1"
}

# Builds it with these CMake arguments, and runs its programs.
build_and_run_consumer() {
    build_consumer build "$@"
    runs_the_example build/example_shared
    runs_the_example build/example_static
    runs_the_lab_example build/lab
    build/scene || fail "the scene was misread"
    build/c_only/c_program
    needs_shared_library build/example_shared || fail "tessera::tessera is not shared"
    ! needs_shared_library build/example_static || fail "tessera::static is not static"
}
