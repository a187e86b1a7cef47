# shellcheck shell=bash
# Sourced by the checks, which run from the repository's root.
set -euo pipefail
source .ci/tools.sh

fail() {
    echo "error: $*" >&2
    exit 1
}

# Plain `.ci/run` has a time budget, so some checks then run a core set of their tests.
runs_everything() {
    [ -z "${TESSERA_CORE_SET:-}" ]
}

# For a check of how the core is built and found, which does not depend on its speed.
skip_optimising() {
    export CARGO_PROFILE_{DIST,RELEASE}_OPT_LEVEL=0 CARGO_PROFILE_DIST_LTO=off
}

# The files that match git pathspecs, including those not yet committed.
project_files() {
    git ls-files --cached --others --exclude-standard -- "$@"
}

# Sets `root` to the repository and moves to a new folder outside it, which goes when the check ends.
enter_scratch() {
    # shellcheck disable=SC2034 # The checks use it.
    root=$PWD
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cd "$scratch"
}

# Shows a command's output only if it fails or warns, either of which fails the check.
quietly() {
    local output
    if ! output=$("$@" 2>&1) || grep -qi 'warning' <<<"$output"; then
        head -n 100 <<<"$output" >&2
        # In a long build the cause comes later.
        tail -n +101 <<<"$output" | grep -iE -m 10 -A 5 'warning|error' >&2 || true
        fail "failed or warned: $*"
    fi
}

# refuses MESSAGE COMMAND…: the command must fail, and say MESSAGE.
refuses() {
    local message=$1 output
    shift
    output=$("$@" 2>&1) && fail "succeeded, and must not: $*"
    # CMake wraps its messages.
    tr -s '\n ' ' ' <<<"$output" | grep -F -- "$message" >/dev/null ||
        fail "no \"$message\" from: $*"$'\n'"$output"
}

# Runs each line of the standard input as a shell command, on all cores. Warnings are failures.
in_parallel() {
    export -f quietly fail
    # shellcheck disable=SC2016 # The inner shell expands it.
    xargs -d '\n' -n 1 -P "$(nproc)" bash -c 'quietly bash -c "$0"'
}
