/* A fountain, on systems in plain C99: drops are spawned, fly, and die in the basin. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tessera.h>

enum { WIDTH = 41, HEIGHT = 10, FRAMES = 64 };

typedef struct {
    float x, y;
} Vector;

/* Every system gets this as its user data. */
typedef struct {
    tsr_type position, velocity;
    int sprayed, landed;
    char picture[HEIGHT][WIDTH];
} Fountain;

static void must(tsr_status status) {
    if (status != TSR_OK) {
        fprintf(stderr, "%s\n", tsr_status_message(status));
        exit(1);
    }
}

/* A system without terms is simply called. A status other than TSR_OK ends the update. */
static tsr_status spray(const tsr_pass* pass, void* user_data) {
    Fountain* fountain = user_data;
    const tsr_type types[] = {fountain->position, fountain->velocity};
    tsr_status status = TSR_OK;
    for (int jet = -2; jet <= 2 && status == TSR_OK; ++jet) {
        const Vector position = {(float)WIDTH / 2, 0};
        const Vector velocity = {(float)(5 * jet), (float)(18 - jet * jet)};
        const void* values[] = {&position, &velocity};
        tsr_entity drop;
        status = tsr_world_spawn(pass->world, types, values, 2, &drop);
        fountain->sprayed += status == TSR_OK;
    }
    return status;
}

/* A cursor hands out whole arrays, which is the fastest way through. */
static tsr_status fly(const tsr_pass* pass, void* user_data) {
    tsr_cursor cursor;
    tsr_run run;
    tsr_status status = tsr_pass_begin(&cursor, pass, TSR_NULL_ENTITY);
    (void)user_data;
    while (status == TSR_OK && (status = tsr_cursor_next_run(&cursor, &run)) == TSR_OK) {
        Vector* position = run.values[0];
        Vector* velocity = run.values[1];
        for (size_t i = 0; i < run.count; ++i) {
            velocity[i].y -= 16 * pass->delta_time;
            position[i].x += velocity[i].x * pass->delta_time;
            position[i].y += velocity[i].y * pass->delta_time;
        }
    }
    return status == TSR_DONE ? TSR_OK : status;
}

/* A visit goes one entity at a time. The commands are carried out when the system has ended. */
static tsr_status land(const tsr_pass* pass, void* user_data) {
    Fountain* fountain = user_data;
    tsr_visit visit;
    tsr_status status = tsr_visit_begin(&visit, pass, 0);
    while (status == TSR_OK && (status = tsr_visit_next(&visit)) == TSR_OK) {
        const Vector* position = visit.values[0];
        if (position->y < 0) {
            status = tsr_commands_destroy(pass->commands, visit.entity);
            ++fountain->landed;
        }
    }
    return status == TSR_DONE ? TSR_OK : status;
}

static tsr_status draw(const tsr_pass* pass, void* user_data) {
    Fountain* fountain = user_data;
    tsr_visit visit;
    tsr_status status = tsr_visit_begin(&visit, pass, 0);
    memset(fountain->picture, ' ', sizeof fountain->picture);
    while (status == TSR_OK && (status = tsr_visit_next(&visit)) == TSR_OK) {
        const Vector* position = visit.values[0];
        const Vector* velocity = visit.values[1];
        const int column = (int)position->x;
        const int row = HEIGHT - 1 - (int)position->y;
        if (column >= 0 && column < WIDTH && row >= 0 && row < HEIGHT) {
            fountain->picture[row][column] = velocity->y > 0 ? 'o' : '.';
        }
    }
    return status == TSR_DONE ? TSR_OK : status;
}

static tsr_type add_vector_type(tsr_world* world, const char* name) {
    const tsr_type_desc desc = {.struct_size = sizeof desc,
                                .name = name,
                                .size = sizeof(Vector),
                                .alignment = sizeof(float)};
    tsr_type type;
    must(tsr_world_register_type(world, &desc, &type, NULL));
    return type;
}

static void add_systems(tsr_world* world, Fountain* fountain) {
    const tsr_term drop[] = {{fountain->position, 0}, {fountain->velocity, 0}};
    /* Systems of equal order run in the order added. */
    tsr_system_desc systems[] = {
        {.name = "spray", .run = spray, .interval = 0.125f},
        {.name = "fly", .run = fly, .terms = drop, .term_count = 2},
        {.name = "land", .run = land, .terms = drop, .term_count = 1},
        {.name = "draw", .run = draw, .terms = drop, .term_count = 2},
    };
    for (size_t i = 0; i < sizeof systems / sizeof *systems; ++i) {
        systems[i].struct_size = sizeof systems[i];
        systems[i].user_data = fountain;
        must(tsr_world_add_system(world, &systems[i], NULL));
    }
}

int main(void) {
    const float frame_time = 1.0f / 16;
    tsr_world* world;
    Fountain fountain = {0};
    must(tsr_world_new(NULL, &world));
    fountain.position = add_vector_type(world, "Position");
    fountain.velocity = add_vector_type(world, "Velocity");
    add_systems(world, &fountain);

    for (int frame = 0; frame < FRAMES; ++frame) {
        must(tsr_world_update(world, frame_time, NULL));
    }
    for (int row = 0; row < HEIGHT; ++row) {
        printf("|%.*s|\n", WIDTH, fountain.picture[row]);
    }
    size_t flying;
    must(tsr_world_entity_count(world, &flying));
    printf("%d drops sprayed, %d landed, %zu in the air\n", fountain.sprayed, fountain.landed,
           flying);

    must(tsr_world_pause_system(world, "spray", true));
    int frames = 0;
    for (; flying > 0; ++frames) {
        must(tsr_world_update(world, frame_time, NULL));
        must(tsr_world_entity_count(world, &flying));
    }
    printf("with the water off, the last drop lands after %d frames\n", frames);
    must(tsr_world_free(world));
    return 0;
}
