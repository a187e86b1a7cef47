#!/usr/bin/env bash
# The peer benchmark builds without warnings, and on every row its contestants end with the same
# checksum. Nothing is optimised and the worlds are tiny, so the figures mean nothing.
source .ci/common.sh

output=target/peers/check
rm -rf "$output"
mkdir -p "$output"
cargo build --locked --quiet --lib
benches/peers/run.sh --all --tiny --flags '-O0 -Werror -DBENCH_WIDE_DIVISOR=10' \
    --library "${CARGO_TARGET_DIR:-target}/debug" \
    --markdown "$output/table.md" --svg "$output/chart.svg" >"$output/log" ||
    fail "the benchmark failed: $(grep -A8 'CHECKSUMS DIFFER' "$output/log")"
grep -q '^| Frame, spawned |' "$output/table.md" || fail "the table has no row for the frame"
grep -q '>Frame, spawned<' "$output/chart.svg" || fail "the chart has no bar for the frame"
if grep 'has no entry' "$output/log"; then
    fail "Tessera has not entered every row"
fi
