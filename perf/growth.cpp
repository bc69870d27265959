#include "growth.hpp"

#include <malloc.h>

#include <algorithm>
#include <fstream>
#include <list>
#include <numeric>
#include <string>

#include "atomics.hpp"
#include "transfer_rows.hpp"

namespace bench {

namespace {

std::uint64_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (std::uint64_t kilobytes = 0; word == "VmHWM:" && status >> kilobytes) return kilobytes * 1024;
  }
  throw std::runtime_error("/proc/self/status has no VmHWM");
}

Measurement with_memory_gained(const std::function<double()>& time) {
  // Freed but resident heap, or an earlier peak, would hide the gain.
  malloc_trim(0);
  if (!(std::ofstream("/proc/self/clear_refs") << "5" << std::flush)) {
    throw std::runtime_error("cannot reset the peak of resident memory");
  }
  const std::uint64_t before = peak_resident_bytes();
  const double seconds = time();
  return {seconds, reduce_over_ranks(MPI_MAX, std::max(peak_resident_bytes(), before) - before)};
}

Measurement measure_transfer(const Options& options, const Transfer& transfer) {
  const PreparedTransfer prepared(options.window, transfer);
  return with_memory_gained([&] { return prepared.time(options.seconds_per_row); });
}

void increment_once(RemoteCounter& counter) {
  {
    const LockAllEpoch epoch(counter.win());
    if (is_origin()) counter.fetch_and_add();
  }
  counter.check(1);
}

}  // namespace

Measurement measure_puts_in_an_epoch(const Options& options, int count) {
  return measure_transfer(options, {.target = shuffled_blocks(1, count, 2), .sync = Sync::fence});
}

Measurement measure_get_sums_in_an_epoch(const Options& options, int count) {
  return measure_transfer(
      options, {.operation = Operation::get_sum, .target = shuffled_blocks(1, count, 2), .sync = Sync::lock});
}

Measurement measure_blocks_in_a_type(const Options& options, int count) {
  return measure_transfer(options,
                          {.operation = Operation::sum, .target = indexed(count), .schedule = Schedule::new_type});
}

Measurement measure_attached_regions(const Options& options, int count) {
  constexpr int kStride = 64;
  const bool from_mpi = options.window != WindowKind::create && options.window != WindowKind::dynamic;
  const WindowKind kind = from_mpi ? WindowKind::dynamic_allocmem : WindowKind::dynamic;
  const Shape regions = shuffled_blocks(sizeof(std::int64_t), count, kStride);
  const Buffer<std::byte> memory = memory_for(kind, regions.extent());
  std::fill_n(memory.get(), regions.extent(), std::byte{});
  const Window window(kind, 1);
  MPI_Aint address = 0;
  MPI_Get_address(memory.get(), &address);
  address = value_from(kTarget, address);

  std::vector<std::int64_t> values(count);
  std::int64_t round = 0;
  const auto write = [&] {
    std::iota(values.begin(), values.end(), ++round);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, kTarget, 0, window.handle());
    for (int i = 0; i < count; ++i) {
      MPI_Put(&values[i], 1, MPI_INT64_T, kTarget, address + regions.block_starts[i], 1, MPI_INT64_T, window.handle());
    }
    MPI_Win_unlock(kTarget, window.handle());
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
  };
  const auto expose = [&] {
    for (const int start : regions.block_starts) MPI_Win_attach(window.handle(), &memory[start], regions.block_length);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    for (const int start : regions.block_starts) MPI_Win_detach(window.handle(), &memory[start]);
    MPI_Barrier(MPI_COMM_WORLD);
  };
  return with_memory_gained([&] {
    const Timing timing = time_steps(options.seconds_per_row, write, expose);
    bool right = true;
    for (int i = 0; i < count && !is_origin(); ++i) {
      right &= *reinterpret_cast<const std::int64_t*>(&memory[regions.block_starts[i]]) == timing.iterations + i;
    }
    require_right_data(right);
    return timing.seconds_each;
  });
}

Measurement measure_open_windows(const Options& options, int count) {
  RemoteCounter first(options.window);
  increment_once(first);
  const auto open_use_and_free = [&] {
    std::list<RemoteCounter> counters;
    for (int i = 0; i < count; ++i) counters.emplace_back(options.window);
    for (RemoteCounter& counter : counters) increment_once(counter);
  };
  return with_memory_gained([&] { return time_all_ranks(options.seconds_per_row, open_use_and_free).seconds_each; });
}

}  // namespace bench
