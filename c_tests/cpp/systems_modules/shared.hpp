#ifndef TESSERA_TESTS_SYSTEMS_SHARED_HPP
#define TESSERA_TESTS_SYSTEMS_SHARED_HPP

#include <tessera.hpp>

struct Counter {
    int updates = 0;

    void Update(float /*dt*/) { ++updates; }
};

#endif
