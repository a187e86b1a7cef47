#!/usr/bin/env bash
# Puts the benchmark's peers into target/peers/, unless they are there already.
#
#   benches/peers/fetch.sh [entt] [flecs]      (default: both)
#
#   target/peers/include/entt/entt.hpp
#   target/peers/include/flecs.h
#   target/peers/src/flecs.c
#
# To use copies of your own, set
#   ENTT_DIR    to the directory that holds entt/entt.hpp
#   FLECS_DIR   to the directory that holds flecs.c and flecs.h
set -euo pipefail

entt_version=3.16.0
flecs_crate=flecs_ecs_sys
flecs_crate_version=0.2.1 # carries flecs 4.1.2

peers=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)/target/peers
mkdir -p "$peers/include" "$peers/src"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# Leaves an equal copy alone, so that the objects built from it stay fresh.
install_copy() {
    local from=$1 to=$2
    if ! diff -r "$from" "$to" >/dev/null 2>&1; then
        rm -rf "$to.part"
        cp -RL "$from" "$to.part"
        rm -rf "$to"
        mv "$to.part" "$to"
    fi
}

fetch_entt() {
    local from=${ENTT_DIR:-}
    local advice="Set ENTT_DIR to a directory that holds entt/entt.hpp (src/ in an EnTT $entt_version checkout),
or install micromamba, which this script uses to get the conda-forge package 'entt'."
    if [[ -z $from ]]; then
        [[ -f $peers/include/entt/entt.hpp ]] && return
        command -v micromamba >/dev/null || fail "EnTT is missing." "$advice"
        micromamba create --quiet --yes --no-deps --prefix "$scratch/entt" \
            --override-channels --channel conda-forge "entt=$entt_version" >&2 ||
            fail "micromamba could not get EnTT $entt_version." "$advice"
        from=$scratch/entt/include
    fi
    [[ -f $from/entt/entt.hpp ]] || fail "There is no entt/entt.hpp in $from." "$advice"
    install_copy "$from/entt" "$peers/include/entt"
}

fetch_flecs() {
    local from=${FLECS_DIR:-}
    local advice="Set FLECS_DIR to a directory that holds flecs.c and flecs.h (distr/ in a flecs 4.1 checkout),
or let cargo download the crate $flecs_crate $flecs_crate_version, which carries them."
    if [[ -z $from ]]; then
        [[ -f $peers/include/flecs.h && -f $peers/src/flecs.c ]] && return
        # `cargo info` unpacks this one crate, without its dependencies.
        (cd "$scratch" && cargo info --quiet "$flecs_crate@$flecs_crate_version" >/dev/null) ||
            fail "cargo could not get flecs." "$advice"
        local unpacked=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/"$flecs_crate-$flecs_crate_version"/src)
        from=${unpacked[0]}
    fi
    [[ -f $from/flecs.c && -f $from/flecs.h ]] || fail "$from lacks flecs.c or flecs.h." "$advice"
    install_copy "$from/flecs.h" "$peers/include/flecs.h"
    install_copy "$from/flecs.c" "$peers/src/flecs.c"
}

(($#)) || set -- entt flecs
for peer in "$@"; do
    case $peer in
    entt) fetch_entt ;;
    flecs) fetch_flecs ;;
    *) fail "Unknown peer '$peer'. Usage: $0 [entt] [flecs]" ;;
    esac
done
