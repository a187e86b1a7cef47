// The streams of Serialize and Deserialize: seeking, and reading to the end or past it.
// test-variant: optimised -O2
#include <iterator>
#include <limits>

#include "saved_values.hpp"

namespace {

void (*writeValue)(std::ostream& out);
void (*readValue)(std::istream& in);

struct Scripted {
    int unused = 0;

    void Serialize(std::ostream& out) const { writeValue(out); }
    void Deserialize(std::istream& in) { readValue(in); }
};

void writeDigits(std::ostream& out) {
    out << "1234";
}

/// Two values, so that each must have a stream of its own.
tessera::Outcome carry(void (*read)(std::istream&), void (*write)(std::ostream&) = writeDigits) {
    writeValue = write;
    readValue = read;
    World world;
    CHECK(world.registerComponent<Scripted>("Scripted"));
    CHECK(world.spawn(Scripted{}) && world.emplaceSingleton<Scripted>());
    return load(world, saved(world));
}

std::string rest(std::istream& in) {
    return {std::istreambuf_iterator<char>(in), {}};
}

constexpr std::streamsize all = std::numeric_limits<std::streamsize>::max();
char text[16];

} // namespace

#define FITS(...) CHECK_DONE(carry([](std::istream& in) { __VA_ARGS__; }))
#define OVERRUNS(...)                                                                              \
    CHECK_REFUSED(carry([](std::istream& in) { __VA_ARGS__; }), Status::Mismatch,                  \
                  "\"Scripted\" read more than the 4 bytes")

TEST(meeting_the_end_is_no_overrun) {
    FITS(int number = 0; in >> number; CHECK(number == 1234 && in.eof()));
    FITS(std::string line; std::getline(in.ignore(), line); CHECK(line == "234"));
    FITS(in.getline(text, sizeof text); CHECK_STR_EQ(text, "1234"));
    FITS(in.get(text, sizeof text); CHECK(in.gcount() == 4));
    FITS(CHECK(in.ignore(4).good() && in.gcount() == 4 && in.peek() == EOF));
    FITS(in.ignore(3).ignore(1) >> std::ws);
    FITS(CHECK(in.ignore(all).eof() && in.gcount() == 4));
    FITS(CHECK(in.ignore(4).ignore(all).eof() && in.gcount() == 0));
    FITS(in.ignore(all, '\n'));
    FITS(CHECK(rest(in) == "1234"));
    FITS(CHECK(in.readsome(text, sizeof text) == 4));
    // A value that an older version did not write.
    FITS(CHECK(!in.ignore(4).read(text, 4)); in.clear());
}

TEST(going_past_the_end_is_a_mismatch) {
    OVERRUNS(in.read(text, 5));
    OVERRUNS(in.ignore(4).get());
    OVERRUNS(in.seekg(5));
    OVERRUNS(in.seekg(1, std::ios::end).clear());
#ifdef __GLIBCXX__
    OVERRUNS(in.ignore(5));
    OVERRUNS(in.ignore(3).ignore(1000000));
    OVERRUNS(in.read(text, 4).ignore(4));
    OVERRUNS(in.read(text, 4).ignore());
    OVERRUNS(in.ignore(8).ignore(all).clear());
    OVERRUNS(while (in.good()) { in.ignore(3); });
#endif
}

TEST(a_reader_seeks_within_its_value) {
    FITS(CHECK(in.tellg() == 0 && in.seekg(0, std::ios::end).tellg() == 4);
         CHECK(in.seekg(-2, std::ios::cur).get() == '3' && in.seekg(0).get() == '1'));
    CHECK_REFUSED(carry([](std::istream& in) { in.seekg(3); }), Status::Mismatch,
                  "read 3 of the 4");
    CHECK_REFUSED(carry([](std::istream& in) { in.seekg(-1, std::ios::cur); }), Status::Mismatch,
                  "rejected");
}

TEST(a_writer_seeks_within_its_value_and_past_it) {
    const auto write = [](std::ostream& out) {
        CHECK(out.tellp() == 0 && (out << "abcd").tellp() == 4);
        out.seekp(1).put('B').seekp(-1, std::ios::end) << "DE";
        out.seekp(2, std::ios::cur).put('h').seekp(0).put('A');
    };
    const auto read = [](std::istream& in) { CHECK(rest(in) == std::string("ABcDE\0\0h", 8)); };
    CHECK_DONE(carry(read, write));
}
