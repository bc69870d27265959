// Parsing of parameters and info keys.
#include "osc/engine/settings.hpp"

#include <gtest/gtest.h>

#include "common/error.hpp"
#include "osc/setup/hints.hpp"

namespace farside::test {
namespace {

constexpr std::array<std::string_view, 3> kColours{"red", "green", "blue"};

TEST(Parsing, IgnoresSpacesAndCase) {
  EXPECT_EQ(parse_choice("colour", " \tGreen ", kColours), 1);
  EXPECT_EQ(parse_list("colours", "BLUE, red,,red,", kColours), 0b101);
  EXPECT_EQ(parse_list("colours", "", kColours), 0);
  EXPECT_EQ(parse_number("size", " 18446744073709551615 "), UINT64_MAX);
  for (const char* yes : {"true", " YES", "1"}) EXPECT_TRUE(parse_bool("flag", yes)) << yes;
  for (const char* no : {"False", "no ", "0"}) EXPECT_FALSE(parse_bool("flag", no)) << no;
}

TEST(Parsing, RefusesBadValues) {
  for (const char* bad : {"", " ", "-1", "1.5", "4k", "0x10", "1 2", "18446744073709551616"}) {
    EXPECT_THROW(parse_number("size", bad), Error) << bad;
    EXPECT_THROW(parse_bool("flag", bad), Error) << bad;
  }
  EXPECT_THROW(parse_list("colours", "red green", kColours), Error);
}

TEST(Parsing, RefusalNamesTheSettingAndTheValidValues) {
  try {
    parse_choice("colour", "pink", kColours);
    FAIL() << "pink was accepted";
  } catch (const Error& error) {
    EXPECT_EQ(error.fault(), Fault::argument);
    EXPECT_STREQ(error.what(), "colour cannot be \"pink\"; the valid values are red, green, blue");
  }
}

TEST(InfoKeys, TakeTheirInitialValuesAndRefuseNonsense) {
  for (const Hints::Key key : Hints::kKeys) {
    EXPECT_NO_THROW(Hints().set(key.name, key.initial)) << key.name;
    EXPECT_THROW(Hints().set(key.name, "nonsense"), Error) << key.name;
  }
}

TEST(InfoKeys, KeepTheLastGoodValue) {
  Hints hints;
  hints.set("no_locks", "true");
  hints.set("alloc_shared_noncontig", "true");
  hints.set("mpi_accumulate_granularity", "24");
  hints.set("mpi_minimum_memory_alignment", "4096");
  EXPECT_THROW(hints.set("mpi_minimum_memory_alignment", "48"), Error);
  EXPECT_TRUE(hints.no_locks);
  EXPECT_TRUE(hints.noncontiguous);
  EXPECT_EQ(hints.granularity, 24);
  EXPECT_EQ(hints.alignment, 4096);
}

}  // namespace
}  // namespace farside::test
