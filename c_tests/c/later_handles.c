/* Neither a shrink nor a save and a load changes the checksum, or any handle that comes later. */
#include "counted.h"

enum { TYPES = 3, MOST = 1500 };

typedef struct Peer {
    tsr_world* world;
    tsr_type types[TYPES];
} Peer;

static Peer register_types(tsr_world* world, uint32_t storage, bool nameless) {
    static const char* const names[TYPES] = {"c", "a", "b"};
    Peer peer = {world, {0}};
    for (int i = 0; i < TYPES; ++i) {
        tsr_type_desc desc = stored_type(storage, sizeof(int), nameless ? NULL : names[i]);
        desc.flags |= nameless ? TSR_TYPE_TRANSIENT : 0;
        peer.types[i] = saved_type(peer.world, desc);
    }
    return peer;
}

static Peer new_peer(uint32_t storage, bool nameless) {
    return register_types(new_world(), storage, nameless);
}

/* Entities are made in turns from `types` types, the last ones first; zero makes bare entities. */
typedef struct History {
    int count;
    int types;
    /* Every entity is destroyed but each `kept`-th. Zero keeps none. */
    int kept;
    int rounds;
} History;

static const History histories[] = {
    {1, 0, 0, 1},   {256, 0, 0, 1}, {700, 0, 0, 3},  {10, 3, 0, 2},     {17, 1, 1, 1},
    {600, 1, 1, 1}, {600, 2, 1, 1}, {MOST, 3, 0, 1}, {MOST, 3, 400, 2}, {MOST, 2, 7, 2},
};

static void live_through(Peer peer, History history) {
    tsr_entity made[MOST] = {0};
    for (int round = 0; round < history.rounds; ++round) {
        for (int i = 0; i < history.count; ++i) {
            made[i] = history.types == 0
                          ? create(peer.world)
                          : spawn_int(peer.world, peer.types[TYPES - 1 - i % history.types], i);
        }
        for (int i = 0; i < history.count; ++i) {
            if (history.kept == 0 || i % history.kept != 0) {
                OK(tsr_world_destroy(peer.world, made[i]));
            }
        }
    }
}

static void check_same_future(Peer left, Peer right) {
    CHECK(checksum_of(left.world) == checksum_of(right.world));
    for (int i = 0; i < 1200; ++i) {
        const int type = i % (TYPES + 1);
        const tsr_entity entity =
            type == TYPES ? create(left.world) : spawn_int(left.world, left.types[type], i);
        CHECK(entity ==
              (type == TYPES ? create(right.world) : spawn_int(right.world, right.types[type], i)));
        if (i % 5 == 0) {
            OK(tsr_world_destroy(left.world, entity));
            OK(tsr_world_destroy(right.world, entity));
        }
    }
    CHECK(checksum_of(left.world) == checksum_of(right.world));
    validate_and_free(left.world);
    validate_and_free(right.world);
}

static void compare_peers(void (*disturb)(Peer* peer, uint32_t storage, bool nameless)) {
    EACH_STORAGE(storage) {
        for (int nameless = 0; nameless < 2; ++nameless) {
            for (size_t i = 0; i < sizeof histories / sizeof *histories; ++i) {
                const Peer calm = new_peer(storage, nameless);
                Peer disturbed = new_peer(storage, nameless);
                live_through(calm, histories[i]);
                live_through(disturbed, histories[i]);
                disturb(&disturbed, storage, nameless);
                check_same_future(calm, disturbed);
            }
        }
    }
}

static void shrink(Peer* peer, uint32_t storage, bool nameless) {
    (void)storage, (void)nameless;
    OK(tsr_world_reserve_entities(peer->world, 10000));
    OK(tsr_world_shrink(peer->world));
}

static void load_in_place(Peer* peer, uint32_t storage, bool nameless) {
    const Save save = save_of(peer->world);
    (void)storage, (void)nameless;
    live_through(*peer, (History){900, 3, 2, 1});
    OK(load_save(peer->world, save, 0));
    free(save.bytes);
}

static void move_to_a_new_world(Peer* peer, uint32_t storage, bool nameless) {
    const Save save = save_of(peer->world);
    validate_and_free(peer->world);
    *peer = new_peer(storage, nameless);
    OK(load_save(peer->world, save, 0));
    free(save.bytes);
}

static void shrink_and_move_twice(Peer* peer, uint32_t storage, bool nameless) {
    for (int i = 0; i < 2; ++i) {
        shrink(peer, storage, nameless);
        move_to_a_new_world(peer, storage, nameless);
    }
}

TEST(after_a_shrink) {
    compare_peers(shrink);
}

TEST(after_a_load_into_the_same_world) {
    compare_peers(load_in_place);
}

TEST(after_a_load_into_a_new_world) {
    compare_peers(move_to_a_new_world);
}

TEST(after_shrinks_and_loads_in_turn) {
    compare_peers(shrink_and_move_twice);
}

TEST(after_a_load_that_comes_before_the_types_are_registered) {
    EACH_STORAGE(storage) {
        const Peer saved = new_peer(storage, true);
        live_through(saved, (History){MOST, 2, 7, 2});
        const Save save = save_of(saved.world);
        tsr_world* world = new_world();
        OK(load_save(world, save, 0));
        free(save.bytes);
        check_same_future(saved, register_types(world, storage, true));
    }
}

TEST(an_emptied_packed_type_with_a_singleton_keeps_its_checksum_over_a_load) {
    const Peer peer = new_peer(TSR_LAYOUT_PACKED, false);
    void* value = NULL;
    OK(tsr_world_singleton_add(peer.world, peer.types[0], zeros, &value));
    OK(tsr_world_destroy(peer.world, spawn_int(peer.world, peer.types[0], 1)));
    const uint64_t before = checksum_of(peer.world);
    OK(tsr_world_mark_dirty(peer.world, peer.types[0]));
    CHECK(checksum_of(peer.world) == before);
    Peer loaded = peer;
    move_to_a_new_world(&loaded, TSR_LAYOUT_PACKED, false);
    CHECK(checksum_of(loaded.world) == before);
    validate_and_free(loaded.world);
}
