// The shape of the file whose compile time is measured: 20 types, and 10 loops over a pair each.
// Each contestant's compile_sample.cpp spells it in its library's own words, without adapters.
#pragma once

#define SAMPLE_PAIRS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9)

namespace sample {

#define SAMPLE_TYPES(n)                                                                            \
    struct State##n {                                                                              \
        int value, steps;                                                                          \
    };                                                                                             \
    struct Rate##n {                                                                               \
        int value;                                                                                 \
    };
SAMPLE_PAIRS(SAMPLE_TYPES)

#define SAMPLE_BODY(n)                                                                             \
    [](State##n& state, const Rate##n& rate) {                                                     \
        state.value += rate.value;                                                                 \
        ++state.steps;                                                                             \
    }

// Each gives one entity all 20 types, runs the loops, and adds up the states.
int withTessera();
int withEntt();
int withFlecs();

} // namespace sample
