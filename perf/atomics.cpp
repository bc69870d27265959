#include "atomics.hpp"

#include "epochs.hpp"
#include "result.hpp"

namespace bench {

namespace {

template <void (RemoteCounter::*kIncrement)()>
double time_increments(const Options& options) {
  RemoteCounter counter(options.window);
  const Timing timing =
      time_epochs(counter.win(), Sync::flush, options.seconds_per_row, [&counter] { (counter.*kIncrement)(); });
  counter.check(timing.iterations);
  return timing.seconds_each;
}

}  // namespace

RemoteCounter::RemoteCounter(WindowKind kind) : window_(kind, sizeof(std::int64_t)) {
  window_.visit_at_target<std::int64_t>([](std::int64_t* counter) { *counter = 0; });
}

void RemoteCounter::check(std::int64_t increments) const {
  increments = value_from(kOrigin, increments);
  bool right = fetched_ == increments - 1;
  window_.visit_at_target<std::int64_t>([&](const std::int64_t* counter) { right = *counter == increments; });
  require_right_data(right);
}

double time_fetch_and_add(const Options& options) { return time_increments<&RemoteCounter::fetch_and_add>(options); }

double time_compare_and_swap(const Options& options) {
  return time_increments<&RemoteCounter::compare_and_swap>(options);
}

}  // namespace bench
