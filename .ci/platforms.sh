# shellcheck shell=bash
# For the checks that build for another platform. Each sets `emulator` to the command that runs a
# program there, and `suffix` to the end of a program's name.
source .ci/consumers.sh

trees=$root/target/platforms
emulator=()
suffix=

# start_wine: a server that stays saves a second on every case. Addresses are not randomised,
# or now and then the heap would lie on a page that Wine needs, and the program would not start.
start_wine() {
    need_debian wine wine64
    export WINEPREFIX=$tools/wine WINEDEBUG=-all,err+all
    export WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe='
    unset WINEPATH
    mkdir -p "$WINEPREFIX"
    wineserver --persistent
    trap 'wineserver --kill; wineserver --wait; rm -rf "$scratch"' EXIT
    emulator=(setarch -R wine)
    suffix=.exe
    "${emulator[@]}" wineboot >wineboot.log 2>&1 || fail "Wine does not start: $(cat wineboot.log)"
}

# run PROGRAM ARGUMENT…: on the platform, with Unix's line ends.
run() {
    "${emulator[@]}" "$1$suffix" "${@:2}" | tr -d '\r'
}

# build_tests TREE PROGRAMS CMAKE_ARGUMENT…
build_tests() {
    quietly cmake -S "$root/c_tests" -B "$trees/$1" "$shared_core" -DTESSERA_TESTS="$2" "${@:3}"
    quietly cmake --build "$trees/$1"
}

# run_tests TREE PROGRAMS CMAKE_ARGUMENT…
run_tests() {
    build_tests "$@"
    cat "$trees/$1/not-run.txt"
    ctest --test-dir "$trees/$1" --parallel "$(nproc)" --output-on-failure --no-tests=error |
        grep -vE '^ +Start +[0-9]+:| Passed +[0-9.]+ sec$|^$'
}

# crosses_with_host TREE: the rich save's game prints here what it prints on the host, and each opens
# the other's save. The two files are the same bytes, so this holds between any two platforms.
crosses_with_host() {
    local game=programs/compatibility.rich_save/program
    local expected=$root/c_tests/compatibility/rich_save/main.expected
    build_tests host rich_save
    "$trees/host/$game" write host.tsr | diff "$expected" - || fail "the host plays differently"
    run "$trees/$1/$game" write "$1.tsr" | diff "$expected" - || fail "$1 plays differently"
    run "$trees/$1/$game" open host.tsr | diff "$expected" - || fail "$1 misreads the host's save"
    "$trees/host/$game" open "$1.tsr" | diff "$expected" - || fail "the host misreads $1's save"
    cmp host.tsr "$1.tsr" || fail "$1 writes other bytes than the host"
}

# run_consumer TREE CMAKE_ARGUMENT…: builds .ci/fixtures/consumer, and runs its programs.
run_consumer() {
    local program
    build_consumer "$@"
    for program in example_shared example_static; do
        run "$1/$program" | diff "$root/cpp_example/main.expected" - || fail "$1/$program"
    done
    runs_the_lab_example run "$1/lab"
    run "$1/scene" || fail "$1/scene misread its JSON"
    run "$1/c_only/c_program"
    run "$1/c_only/c_shared"
}

# run_installed_consumer TREE CMAKE_ARGUMENT…: the same, with the Tessera that those tests built.
run_installed_consumer() {
    quietly cmake --install "$trees/$1" --prefix "$PWD/prefix"
    run_consumer installed -Dtessera_DIR="$PWD/prefix/lib/cmake/tessera" "${@:2}"
}
