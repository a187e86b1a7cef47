#include "harness/rows.hpp"

#include <algorithm>
#include <cstdlib>
#include <iostream>

namespace bench {
namespace {

const char* const bestPeer = "";

std::vector<Entry>& entries() {
    static std::vector<Entry> all;
    return all;
}

// clang-format off
std::vector<Row> engineRows() {
    const auto at = [](std::vector<std::size_t> smallerSizes, Row row) {
        row.ownSize = targetSize;
        row.smallerSizes = std::move(smallerSizes);
        return row;
    };
    return {
        at({16, 256, 4'000}, {"engine", "engine-frame", "Engine: frame", "entity", {{bestPeer, 1.5}}}),
        at({256, 4'000}, {"engine", "engine-build", "Engine: create, then emplace three to seven", "entity", {{bestPeer, 1}}}),
        at({256, 4'000}, {"engine", "engine-destroy", "Engine: destroy, random order", "entity", {{bestPeer, 1.2}}}),
        at({256, 4'000}, {"engine", "engine-in-loop", "Engine: add and remove from inside loops", "pair", {{bestPeer, 1}}}),
        at({16, 256, 4'000}, {"engine", "engine-propagate", "Engine: pass transforms down trees", "entity", {{bestPeer, 2}}}),
        at({16, 256, 4'000}, {"engine", "engine-propagate-live", "Engine: pass transforms down trees, after a change", "entity", {{bestPeer, 1}}}),
        at({16, 256, 4'000}, {"engine", "engine-large", "Engine: loop over a large type that 25% have", "visit", {{bestPeer, 0.42}}}),
        at({256, 4'000}, {"engine", "engine-rare", "Engine: loop over a type that 3% have", "visit", {{bestPeer, 0.42}}}),
        at({256, 4'000}, {"engine", "memory-engine", "Engine: memory, after four frames", "entity", {{"EnTT", 1}}, 0, Metric::HeapBytes}),
    };
}

std::vector<Row> mainRows() {
    return {
        {"main", "frame-spawned", "Frame, spawned", "entity", {{bestPeer, 2.5}}},
        {"main", "frame-scattered", "Frame, scattered", "entity", {{bestPeer, 2}}},
        {"main", "create", "Create, then add two", "entity", {{bestPeer, 3}, {"EnTT registry", 1.8}}},
        {"main", "get", "Get, random order", "get", {{bestPeer, 3}}},
        {"main", "get-rare", "Get a type that 3% have, random order", "get", {{bestPeer, 0}, {"EnTT registry", 0}}},
        {"main", "add-remove", "Add one, remove one, random order", "pair", {{bestPeer, 2.5}}},
        {"main", "add-remove-new", "Add and remove a type that is new to the world", "pair", {{"EnTT registry", 1.2}}},
        {"main", "add-remove-rare", "Add and remove a type that only eight have", "pair", {{"EnTT registry", 0}}},
        {"main", "destroy", "Destroy, random order", "entity", {{bestPeer, 5}}},
        {"main", "loop-all", "Loop over two, all match", "visit", {{bestPeer, 1}, {"arrays", 1 / 1.1}}},
        {"main", "loop-spawned", "Loop over two, mixed and spawned", "visit", {{bestPeer, 0.9}}},
        {"main", "loop-scattered", "Loop over two, mixed and scattered", "visit", {{bestPeer, 0.4}}},
        {"main", "loop-arranged", "Loop over two, scattered, packed and arranged", "visit", {{bestPeer, 1}}},
        {"main", "loop-rare", "Loop over a component that 1% have", "visit", {{bestPeer, 0.3}, {"EnTT view", 2}}},
        {"main", "live-all", "Loop over two, all match, after a change", "visit", {{bestPeer, 0.95}}},
        {"main", "live-spawned", "Loop over two, mixed and spawned, after a change", "visit", {{bestPeer, 0.8}}},
        {"main", "live-rare", "Loop over a component that 1% have, after a change", "visit", {{bestPeer, 0.3}, {"EnTT view", 1.5}}},
        {"main", "loop-heavy", "Loop over three with a long body", "visit", {{"flecs each", 0.9}}, 262'144},
        {"main", "memory-overhead", "Memory beyond the payload, all match", "entity", {{bestPeer, 1}}, 0, Metric::HeapBytes},
        {"debug", "frame-debug", "Frame with the caller at -O0", "entity", {{bestPeer, 4}}, 10'000},
        {"compile", "compile", "Compile 20 types and 10 loops", "file", {{bestPeer, 2}}, 1, Metric::OwnTime, 3},
        {"growth", "slowest-spawn", "Slowest spawn while a world grows", "spawn", {{bestPeer, 1}}, 1'000'000, Metric::OwnTime, 3},
    };
}

std::vector<Row> featureRows() {
    return {
        {"lab", "registry-read", "Lab Registry: read, random order", "read", {{"std::vector", 0.75}}},
        {"lab", "registry-store", "Lab Registry: store", "store", {{"std::vector", 0.75}}},
        {"lab", "registry-remove", "Lab Registry: remove, random order", "remove", {{"std::vector", 0.75}}},
        {"lab", "manager-read", "Lab EntityManager: read, random order", "read", {{"std::vector", 0.75}}},
        {"lab", "manager-store", "Lab EntityManager: create, then add two", "entity", {{"std::vector", 0.75}}},
        {"lab", "manager-remove", "Lab EntityManager: remove, random order", "entity", {{"std::vector", 0.75}}},
        {"systems", "empty-system", "A system with one entity and next to no work", "system", {{"flecs", 10}}, 10'000},
        {"systems", "idle-system", "A system that has never matched anything", "system", {{"flecs", 0}}, 10'000},
        {"systems", "parallel-loop", "Compute-bound parallel loop", "visit", {{"one thread", 1.7}, {"flecs", 0}}, 100'000, Metric::WallTime},
        {"changes", "changes-read", "Patch 1% at random, then read the changes", "patch", {{"EnTT", 1}, {"flecs", 3}}},
        {"changes", "changes-none", "Read changes when there are none", "read", {{"the full loop", 100}}, 100'000},
        {"changes", "changes-compared", "Find changes by comparing, when there are none", "value", {{"memcmp", 0.5}}},
        {"changes", "changes-unused", "Set, while another type has readers", "set", {{"no readers", 0.9}}},
        {"changes", "set", "Set, random order, half of them new", "set", {{"EnTT", 1}}},
        {"changes", "observed", "Add and remove a type that has observers", "pair", {{"EnTT", 0}}},
        {"changes", "view-at", "Loop over entities, and look up two", "visit", {{"EnTT", 1}}},
        {"saves", "snapshot", "Snapshot", "entity", {{"memcpy", 0.5}}},
        {"saves", "restore", "Restore", "entity", {{"memcpy", 0.5}}},
        {"saves", "save", "Save to a stream", "entity", {{"EnTT", 3}}},
        {"saves", "load", "Load from a stream", "entity", {{"EnTT", 3}}},
        {"saves", "snapshot-growth", "Snapshot at ten times the size", "entity", {{"a tenth", 0}}, 1'000'000},
        {"saves", "restore-growth", "Restore at ten times the size", "entity", {{"a tenth", 0}}, 1'000'000},
        {"saves", "save-growth", "Save at ten times the size", "entity", {{"a tenth", 0}}, 1'000'000},
        {"saves", "load-growth", "Load at ten times the size", "entity", {{"a tenth", 0}}, 1'000'000},
        {"saves", "memory-snapshot-growth", "Memory of a snapshot at ten times the size", "entity", {{"a tenth", 0}}, 1'000'000, Metric::HeapBytes},
        {"saves", "memory-save-growth", "Memory of a save, with its stream, at ten times the size", "entity", {{"a tenth", 0}}, 1'000'000, Metric::HeapBytes},
        {"copies", "instantiate", "Instantiate a prefab of 20 entities", "prefab", {{"flecs", 1}}, 20'000},
        {"copies", "instantiate-across", "Instantiate it from another world", "prefab", {{"flecs", 1}}, 20'000},
        {"copies", "copy-from", "Copy a world into another, again", "entity", {{"a snapshot", 0.5}}},
        {"copies", "diff", "Diff two worlds that differ in ten values", "entity", {{"a checksum", 1 / 3.0}}},
        {"json", "json-save", "Save as JSON", "entity", {{"flecs", 2}}, 20'000},
        {"json", "json-load", "Load from JSON", "entity", {{"flecs", 2}}, 20'000},
        {"json", "json-save-growth", "Save as JSON at ten times the size", "entity", {{"a tenth", 0}}, 200'000, Metric::CpuTime, 5},
        {"json", "json-load-growth", "Load from JSON at ten times the size", "entity", {{"a tenth", 0}}, 200'000, Metric::CpuTime, 5},
        {"json", "memory-json-save-growth", "Peak memory of a JSON save at ten times the size", "entity", {{"a tenth", 0}}, 200'000, Metric::OwnBytes, 1},
        {"json", "memory-json-load-growth", "Peak memory of a JSON load at ten times the size", "entity", {{"a tenth", 0}}, 200'000, Metric::OwnBytes, 1},
        {"wide", "wide-frame-spawned", "Wide world: frame, spawned", "entity", {{bestPeer, 1.2}}, 50'000},
        {"wide", "wide-frame-scattered", "Wide world: frame, scattered", "entity", {{bestPeer, 1}}, 50'000},
        {"wide", "wide-destroy", "Wide world: destroy, random order", "entity", {{bestPeer, 0}}, 50'000, Metric::CpuTime, 5},
    };
}

// Each of these is timed, and has a twin that weighs what it leaves on the heap.
std::vector<Row> weighedRows() {
    return {
        {"wide", "wide-spawned", "Wide world: build, spawned", "entity", {}, 50'000},
        {"wide", "wide-scattered", "Wide world: build, scattered", "entity", {}, 50'000},
        {"wide", "many-kinds", "Many kinds of 1-3 entities", "kind", {}, 2'000},
        {"wide", "waves", "30 waves that peak and die", "peak entity", {}, 20'000},
        {"growth", "decline", "A world that falls to 1%", "peak entity", {}, 1'000'000},
        {"growth", "tiny-worlds", "Tiny worlds", "world", {}, 10'000},
        {"lab", "tiny-registries", "Tiny registries", "registry", {}, 10'000},
    };
}
// clang-format on

std::vector<Row> makeRows() {
    std::vector<Row> rows;
    for (const std::vector<Row>& group : {engineRows(), mainRows(), featureRows()}) {
        rows.insert(rows.end(), group.begin(), group.end());
    }
    for (Row row : weighedRows()) {
        row.targets = {{bestPeer, 0}};
        row.mostRounds = 3;
        rows.push_back(row);
        row.name = "memory-" + row.name;
        row.title += " (memory)";
        row.targets = {{"EnTT", 1}};
        row.metric = Metric::HeapBytes;
        rows.push_back(row);
    }
    return rows;
}

} // namespace

const std::vector<Row>& allRows() {
    static const std::vector<Row> rows = makeRows();
    return rows;
}

void require(bool succeeded, const char* what) {
    if (!succeeded) {
        std::cerr << "benchmark: failed to " << what << '\n';
        std::abort();
    }
}

void addEntry(const char* row, Contestant contestant, TrialFactory factory) {
    const std::vector<Row>& rows = allRows();
    require(std::any_of(rows.begin(), rows.end(), [&](const Row& r) { return r.name == row; }),
            (std::string("find the row ") + row).c_str());
    entries().push_back({row, contestant, factory});
}

std::vector<Entry> entriesOf(const Row& row) {
    std::vector<Entry> found;
    for (const Side side : {Side::Tessera, Side::Peer, Side::Reference}) {
        for (const Entry& entry : entries()) {
            if (entry.row == row.name && entry.contestant.side == side) {
                found.push_back(entry);
            }
        }
    }
    return found;
}

} // namespace bench
