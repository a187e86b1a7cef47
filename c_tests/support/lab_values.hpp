// Component types for the tests of the lab's classes.
#ifndef TESSERA_TESTS_LAB_VALUES_HPP
#define TESSERA_TESTS_LAB_VALUES_HPP

#include <memory>
#include <stdexcept>
#include <vector>

// Too long for a string's own buffer, so that AddressSanitizer sees a use after free.
inline const char* const longText = "a text that is long enough to be kept on the heap";

// Claims to be copyable, and its copy does not compile.
using Owners = std::vector<std::unique_ptr<int>>;

struct Point {
    int x, y;
};

// Has no default constructor and no assignment, counts its instances, and can refuse a copy.
struct Tracked {
    static inline int alive = 0;
    static inline int copiesLeft = -1;

    explicit Tracked(int number) : value(number) { ++alive; }
    Tracked(const Tracked& other) : value(other.value) {
        if (copiesLeft-- == 0) {
            throw std::runtime_error("no copies left");
        }
        ++alive;
    }
    Tracked& operator=(const Tracked&) = delete;
    ~Tracked() { --alive; }

    int value;
};

#endif
