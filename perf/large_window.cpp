#include "large_window.hpp"

#include <algorithm>
#include <array>

#include "epochs.hpp"
#include "result.hpp"
#include "transfer_rows.hpp"

namespace bench {

LargeWindow::LargeWindow(WindowKind kind) : window_(kind, (is_origin() ? 1 : kLargeArrayWords) * sizeof(Word)) {
  window_.visit_at_target<Word>([](Word* words) { fill_words(words, kLargeArrayWords); });
  // Nobody maps another's heap.
  if (kind != WindowKind::create && kind != WindowKind::dynamic) {
    touch_target_pages(window_, kLargeArrayWords * sizeof(Word));
  }
}

template <class Issue>
double LargeWindow::time_writes(double seconds, Walk start, Issue issue,
                                bool (*take_back)(Word*, Walk, std::int64_t)) const {
  Walk walk = start;
  const Timing timing = time_epochs(win_, Sync::flush, seconds, [&] {
    for (int i = 0; i < kOperationsPerFlush; ++i) issue(place(walk.next()));
  });
  bool right = true;
  window_.visit_at_target<Word>(
      [&](Word* words) { right = take_back(words, start, timing.iterations * kOperationsPerFlush); });
  require_right_data(right);
  return timing.seconds_each;
}

double LargeWindow::time_puts(double seconds) const {
  const auto put = [this](MPI_Aint at) { MPI_Put(&kPutMark, 1, MPI_UINT64_T, kTarget, at, 1, MPI_UINT64_T, win_); };
  return time_writes(seconds, Walk(1), put, take_back_puts);
}

double LargeWindow::time_sums(double seconds) const {
  const Word one = 1;
  const auto add = [&](MPI_Aint at) {
    MPI_Accumulate(&one, 1, MPI_UINT64_T, kTarget, at, 1, MPI_UINT64_T, MPI_SUM, win_);
  };
  return time_writes(seconds, Walk(2), add, take_back_increments);
}

double LargeWindow::time_gets(double seconds) const {
  std::array<Word, kOperationsPerFlush> fetched{};
  Walk walk(3);
  Walk last = walk;
  const Timing timing = time_epochs(win_, Sync::flush, seconds, [&] {
    last = walk;
    for (Word& word : fetched) MPI_Get(&word, 1, MPI_UINT64_T, kTarget, place(walk.next()), 1, MPI_UINT64_T, win_);
  });
  require_right_data(!is_origin() || are_words_along(last, fetched.data()));
  return timing.seconds_each;
}

double LargeWindow::time_dependent_gets(double seconds) const {
  Chase chase;
  const Timing timing = time_epochs(win_, Sync::flush_local, seconds, [&] {
    MPI_Get(&chase.fetched, 1, MPI_UINT64_T, kTarget, place(chase.next()), 1, MPI_UINT64_T, win_);
  });
  require_right_data(!is_origin() || chase.is_right_after(timing.iterations));
  return timing.seconds_each;
}

double LargeWindow::time_rgets(double seconds, std::size_t bytes) const {
  constexpr int kRequests = 8;
  const std::size_t words = bytes / sizeof(Word);
  const auto count = static_cast<int>(words);
  const Buffer<Word> fetched = heap_buffer<Word>(kRequests * words);
  std::array<std::size_t, kRequests> firsts{};
  Walk walk(bytes);
  const Timing timing = time_epochs(win_, Sync::none, seconds, [&] {
    std::array<MPI_Request, kRequests> requests{};
    for (int i = 0; i < kRequests; ++i) {
      firsts[i] = std::min(walk.next(), kLargeArrayWords - words);
      MPI_Rget(&fetched[i * words], count, MPI_UINT64_T, kTarget, place(firsts[i]), count, MPI_UINT64_T, win_,
               &requests[i]);
    }
    MPI_Waitall(kRequests, requests.data(), MPI_STATUSES_IGNORE);
  });
  bool right = true;
  for (int i = 0; i < kRequests && is_origin(); ++i) right &= holds_first_words(&fetched[i * words], words, firsts[i]);
  require_right_data(right);
  return timing.seconds_each;
}

}  // namespace bench
