// The small and random operations of farside-bench, through OpenSHMEM. shmem_quiet stands for the flush.
#include "../rows.hpp"

#include <shmem.h>

#include <array>
#include <utility>

#include "../large_array.hpp"
#include "../shape.hpp"
#include "../timing.hpp"

namespace bench {

namespace {

static_assert(std::is_same_v<Word, unsigned long>);

// Collective at first. All rows work on the large array, and leave it as it was.
Word* symmetric_array() {
  static Word* const words = [] {
    constexpr std::size_t kWordsPerPage = 512;
    auto* memory = static_cast<Word*>(shmem_malloc(kLargeArrayWords * sizeof(Word)));
    if (memory == nullptr) throw NoResult::window_refused();
    if (!is_origin()) fill_words(memory, kLargeArrayWords);
    shmem_barrier_all();
    if (shmem_ptr(memory, kTarget) != nullptr && is_origin()) {
      for (std::size_t i = 0; i < kLargeArrayWords; i += kWordsPerPage) shmem_ulong_g(memory + i, kTarget);
    }
    shmem_barrier_all();
    return memory;
  }();
  return words;
}

// Collective. Runs `check` on the target once all operations are there.
template <class Check>
void require_at_target(Check check) {
  shmem_barrier_all();
  require_right_data(is_origin() || check());
}

bool take_back(std::size_t index, Word expected) {
  return std::exchange(symmetric_array()[index], first_word(index)) == expected;
}

void put_mark(Word* at) { shmem_ulong_p(at, kPutMark, kTarget); }
void increment(Word* at) { shmem_ulong_atomic_add(at, 1, kTarget); }

template <void (*kWrite)(Word*)>
double time_writes(const Options& options, const Shape& shape) {
  Word* words = symmetric_array();
  const Timing timing = time_steps(options.seconds_per_row, [&shape, words] {
    for (const int index : shape.block_starts) kWrite(words + index);
    shmem_quiet();
  });
  require_at_target([&] {
    bool right = true;
    for (const int index : shape.block_starts) {
      right &= take_back(index, kWrite == put_mark ? kPutMark : first_word(index) + timing.iterations);
    }
    return right;
  });
  return timing.seconds_each;
}

double time_get(const Options& options) {
  const Word* words = symmetric_array();
  Word fetched = 0;
  const Timing timing = time_steps(options.seconds_per_row, [&] { fetched = shmem_ulong_g(words, kTarget); });
  require_right_data(!is_origin() || fetched == first_word(0));
  return timing.seconds_each;
}

double time_scattered_gets(const Options& options, const Shape& shape) {
  const Word* words = symmetric_array();
  std::vector<Word> fetched(shape.elements());
  const Timing timing = time_steps(options.seconds_per_row, [&] {
    Word* into = fetched.data();
    for (const int index : shape.block_starts) shmem_ulong_get_nbi(into++, words + index, 1, kTarget);
    shmem_quiet();
  });
  bool right = true;
  for (std::size_t i = 0; i < fetched.size(); ++i) right &= fetched[i] == first_word(shape.block_starts[i]);
  require_right_data(!is_origin() || right);
  return timing.seconds_each;
}

Word fetch_and_add(Word* at, Word /*expected*/) { return shmem_ulong_atomic_fetch_add(at, 1, kTarget); }
Word compare_and_swap(Word* at, Word expected) {
  return shmem_ulong_atomic_compare_swap(at, expected, expected + 1, kTarget);
}

// The first so many ranks count up a word of their own at the target.
template <Word (*kIncrement)(Word*, Word)>
double time_counting(const Options& options, int ranks) {
  constexpr std::size_t kStride = 32;
  const std::size_t own = own_rank() * kStride;
  Word* counter = symmetric_array() + own;
  Word count = first_word(own);
  const auto step = [&] { count = kIncrement(counter, count) + 1; };
  const Timing timing =
      ranks == 1 ? time_steps(options.seconds_per_row, step) : time_all_ranks(options.seconds_per_row, step);
  require_at_target([&] {
    bool right = true;
    for (std::size_t i = 0; i < ranks * kStride; i += kStride) right &= take_back(i, first_word(i) + timing.iterations);
    return right;
  });
  require_right_data(own_rank() >= ranks || count == first_word(own) + timing.iterations);
  return timing.seconds_each;
}

template <void (*kWrite)(Word*)>
double time_random_writes(const Options& options, Walk start) {
  Word* words = symmetric_array();
  Walk walk = start;
  const Timing timing = time_steps(options.seconds_per_row, [&walk, words] {
    for (int i = 0; i < kOperationsPerFlush; ++i) kWrite(words + walk.next());
    shmem_quiet();
  });
  const auto undo = kWrite == put_mark ? take_back_puts : take_back_increments;
  require_at_target([&] { return undo(words, start, timing.iterations * kOperationsPerFlush); });
  return timing.seconds_each;
}

double time_random_gets(const Options& options) {
  const Word* words = symmetric_array();
  std::array<Word, kOperationsPerFlush> fetched{};
  Walk walk(3);
  Walk last = walk;
  const Timing timing = time_steps(options.seconds_per_row, [&] {
    last = walk;
    for (Word& word : fetched) shmem_ulong_get_nbi(&word, words + walk.next(), 1, kTarget);
    shmem_quiet();
  });
  require_right_data(!is_origin() || are_words_along(last, fetched.data()));
  return timing.seconds_each;
}

double time_dependent_gets(const Options& options) {
  const Word* words = symmetric_array();
  Chase chase;
  const Timing timing =
      time_steps(options.seconds_per_row, [&] { chase.fetched = shmem_ulong_g(words + chase.next(), kTarget); });
  require_right_data(!is_origin() || chase.is_right_after(timing.iterations));
  return timing.seconds_each;
}

}  // namespace

std::vector<Row> all_rows() {
  const Shape word = contiguous(8);
  const Shape scattered = scattered_doubles(100);
  std::vector<Row> rows;
  add_group(rows, "baseline",
            {
                {"put-8B", with(time_writes<put_mark>, word)},
                {"get-8B", time_get},
                {"sum-8B", with(time_writes<increment>, word)},
                {"fetch-add", with(time_counting<fetch_and_add>, 1)},
                {"compare-swap", with(time_counting<compare_and_swap>, 1)},
                {"put-scattered", with(time_writes<put_mark>, scattered)},
                {"get-scattered", with(time_scattered_gets, scattered)},
                {"sum-scattered", with(time_writes<increment>, scattered)},
            });
  add_group(rows, "application",
            {
                {"random-puts", with(time_random_writes<put_mark>, Walk(1))},
                {"random-gets", time_random_gets},
                {"random-sums", with(time_random_writes<increment>, Walk(2))},
                {"dependent-get", time_dependent_gets},
                {"both-fetch-add", with(time_counting<fetch_and_add>, 2)},
            });
  return rows;
}

}  // namespace bench
