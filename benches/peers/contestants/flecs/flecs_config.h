/* flecs at its leanest: only the addons that the benchmark uses, and no check on each call of
 * whether a type is registered. flecs.h includes this file. */
#pragma once

#define FLECS_CUSTOM_BUILD
#define FLECS_CPP
#define FLECS_OS_API_IMPL
#define FLECS_PIPELINE
#define FLECS_SYSTEM
#define FLECS_CPP_NO_AUTO_REGISTRATION

#ifdef BENCH_FLECS_JSON
#define FLECS_JSON
#define FLECS_META
#define FLECS_MODULE
#define FLECS_DOC
#define FLECS_SCRIPT
#define FLECS_PARSER
#define FLECS_QUERY_DSL
#endif
