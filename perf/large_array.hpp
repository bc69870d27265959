// The contents of the large window, and the random walks through it. OpenSHMEM's rows share them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace bench {

using Word = std::uint64_t;

constexpr int kLargeArrayBits = 26;
constexpr std::size_t kLargeArrayWords = std::size_t{1} << kLargeArrayBits;
constexpr int kOperationsPerFlush = 1000;
// No word starts out with this value.
constexpr Word kPutMark = 0;

constexpr Word first_word(std::size_t index) { return (index + 1) * 0x9e3779b97f4a7c15; }

inline void fill_words(Word* words, std::size_t count, std::size_t first_index = 0) {
  for (std::size_t i = 0; i < count; ++i) words[i] = first_word(first_index + i);
}

inline bool holds_first_words(const Word* words, std::size_t count, std::size_t first_index) {
  for (std::size_t i = 0; i < count; ++i) {
    if (words[i] != first_word(first_index + i)) return false;
  }
  return true;
}

// Indices into the large array, which cost a nanosecond each. A copy repeats them.
class Walk {
 public:
  explicit Walk(Word seed) : state_(seed) {}

  // What is stirred in changes all later indices.
  std::size_t next(Word stirred_in = 0) {
    state_ = (state_ + stirred_in) * 6364136223846793005 + 1442695040888963407;
    return state_ >> (64 - kLargeArrayBits);
  }

  bool operator==(const Walk&) const = default;

 private:
  Word state_;
};

template <class Visitor>
void retrace(Walk walk, std::int64_t steps, Visitor visit) {
  for (; steps > 0; --steps) visit(walk.next());
}

// These two check what so many steps of a walk left in the array, and restore its first values.
inline bool take_back_puts(Word* words, Walk walk, std::int64_t steps) {
  bool right = true;
  retrace(walk, steps, [&](std::size_t index) { right &= words[index] == kPutMark; });
  retrace(walk, steps, [&](std::size_t index) { words[index] = first_word(index); });
  return right;
}

inline bool take_back_increments(Word* words, Walk walk, std::int64_t steps) {
  bool right = true;
  retrace(walk, steps, [&](std::size_t index) { --words[index]; });
  retrace(walk, steps, [&](std::size_t index) { right &= words[index] == first_word(index); });
  return right;
}

// Whether these are the words of the walk's next kOperationsPerFlush steps.
inline bool are_words_along(Walk walk, const Word* fetched) {
  bool right = true;
  retrace(walk, kOperationsPerFlush, [&](std::size_t index) { right &= *fetched++ == first_word(index); });
  return right;
}

// A walk in which each index depends on the word fetched from the last.
struct Chase {
  Walk walk{0};
  Word fetched = 0;

  std::size_t next() { return walk.next(fetched); }

  bool is_right_after(std::int64_t steps) const {
    Chase expected;
    for (; steps > 0; --steps) expected.fetched = first_word(expected.next());
    return walk == expected.walk && fetched == expected.fetched;
  }
};

}  // namespace bench
