#!/usr/bin/env bash
# Builds the release library and the peer benchmark, runs it, and prints the ratios.
set -euo pipefail

usage() {
    cat <<'END'
Usage: benches/peers/run.sh [options]

What to run (default: the suite "main" at 100,000 entities)
  --all               every row, at 10,000, 100,000 and 1,000,000 entities
  --rows LIST         rows, suites or patterns, with commas: get,'loop-*',wide
  --list              print the suites and rows
  --sizes LIST        entity counts from 1000 to 1000000, for rows without a size of their own
  --rounds N          measured rounds (default 11; slow rows stop earlier)
  --each-run          judge Tessera by eachRun, where the row has it
  --only NAME         run one contestant, such as Tessera or 'flecs run'
  --tiny              one round on very small worlds: checks the checksums, measures nothing useful

How to build
  --compiler CXX      default: $CXX, or g++
  --flags FLAGS       for every contestant (default -O3), such as '-O2' or '-O3 -fno-strict-aliasing'
  --flecs-flags FLAGS for flecs.c alone (default: the same)
  --library DIR       use the libtessera.so in DIR, and build none

Output
  --markdown FILE     write a table
  --svg FILE          write a chart
  --profile TOOL      callgrind or perf: profile the measured part of the rows, for Tessera alone

The peers are fetched on first use. ENTT_DIR and FLECS_DIR name copies of your own: see fetch.sh.
END
}

fail() {
    echo "run.sh: $*" >&2
    exit 2
}

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
root=$(cd "$here/../.." && pwd)
compiler=${CXX:-g++}
flags=-O3
flecs_flags=
library=
profiler=
only=
list=
arguments=()
while (($#)); do
    case $1 in
    --compiler | --flags | --flecs-flags | --library | --profile | --only)
        [[ -n ${2:-} ]] || fail "$1 needs a value"
        case $1 in
        --compiler) compiler=$2 ;;
        --flags) flags=$2 ;;
        --flecs-flags) flecs_flags=$2 ;;
        --library) library=$(realpath -m "$2") ;;
        --profile) profiler=$2 ;;
        --only) only=$2 ;;
        esac
        shift
        ;;
    --list) list=yes ;;
    -h | --help) usage && exit ;;
    *) arguments+=("$1") ;;
    esac
    shift
done

case $profiler in
'') ;;
callgrind | perf) only=${only:-Tessera} ;;
*) fail "--profile takes callgrind or perf, not '$profiler'" ;;
esac
for tool in "$compiler" make ${profiler:+"${profiler/callgrind/valgrind}"}; do
    command -v "$tool" >/dev/null || fail "$tool is not installed"
done
[[ -z $library || -f $library/libtessera.so ]] || fail "there is no libtessera.so in $library"

case $only in
'') sides="entt flecs plain tessera" ;;
Tessera*) sides=tessera ;;
EnTT*) sides=entt ;;
flecs*) sides=flecs ;;
*) sides="plain tessera" ;;
esac
[[ -z $only ]] || arguments+=(--only "$only")

# Each compiler and set of flags keeps its own objects. Paths for make are relative, so that the
# checkout's path may hold spaces.
compiler_version=$("$compiler" --version | sed -n 1p)
key_of() { echo "$compiler_version $1" | cksum | cut -d' ' -f1; }
flecs_flags=${flecs_flags:-$flags}
build=../../target/peers/build/$(key_of "$flags")
run_make() {
    make --silent --no-print-directory -C "$here" -j "${JOBS:-$(nproc)}" CXX="$compiler" \
        BUILD="$build" FLAGS="$flags" FLECS_FLAGS="$flecs_flags" SIDES="$sides" \
        FLECS_OBJECT="../../target/peers/build/flecs-$(key_of "$flecs_flags").o" "$@"
}

run_make "$build/harness-only" >&2
[[ -z $list ]] || exec "$here/$build/harness-only" --list "${arguments[@]}"
suites=$("$here/$build/harness-only" --list-suites "${arguments[@]}" | xargs)

for peer in entt flecs; do
    [[ $sides != *$peer* ]] || "$here/fetch.sh" $peer
done
if [[ -z $library && $sides == *tessera* ]]; then
    # The profile that is shipped. Its link-time optimisation needs the shared library alone.
    host=$(rustc --print host-tuple)
    cargo rustc --quiet --manifest-path "$root/Cargo.toml" --target-dir "$root/target/peers/cargo" \
        --target "$host" --profile dist --lib --crate-type cdylib --no-default-features \
        --features json,threads
    library=$root/target/peers/cargo/$host/dist
fi
run_make SUITES="$suites" LIBRARY="$library" benchmark >&2

BENCH_COMPILE=$(run_make compile-command)
export BENCH_COMPILE BENCH_DIR=$here BENCH_BUILD="$compiler_version $flags"
[[ $flecs_flags == "$flags" ]] || BENCH_BUILD+=" (flecs.c $flecs_flags)"
export LD_LIBRARY_PATH=${library:+$library:}$here/$build${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
benchmark=$here/$build/benchmark
profile=$root/target/peers/$profiler.out

case $profiler in
'')
    exec "$benchmark" "${arguments[@]}"
    ;;
callgrind)
    valgrind --quiet --tool=callgrind --toggle-collect=benchMeasuredSection \
        --callgrind-out-file="$profile" "$benchmark" --rounds 1 "${arguments[@]}"
    callgrind_annotate --auto=no "$profile" | cut -c1-170 | sed -n '/PROGRAM TOTALS/,+30p'
    ;;
perf)
    BENCH_PERF_PIPES=$(mktemp -d)
    export BENCH_PERF_PIPES
    trap 'rm -rf "$BENCH_PERF_PIPES"' EXIT
    mkfifo "$BENCH_PERF_PIPES"/{control,replies}
    perf record --quiet --output "$profile" --delay -1 \
        --control "fifo:$BENCH_PERF_PIPES/control,$BENCH_PERF_PIPES/replies" \
        "$benchmark" --rounds 100 "${arguments[@]}"
    perf report --quiet --stdio --input "$profile" --sort dso,symbol | cut -c1-170 | sed -n 1,30p
    ;;
esac
echo "The whole profile is in $profile"
