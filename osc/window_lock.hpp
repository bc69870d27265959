// The lock of MPI_Win_lock. It lives in shared memory, and no call blocks, so that an executor can take it for a remote
// origin while neighbours take it for themselves.
//
// Writers queue by ticket. A reader lets the writers that came before it go first, and then blocks later ones, so
// nobody starves. A strict queue could deadlock, though: lock_all takes its locks in the order of first use, and
// a reader may then wait behind a writer that waits, through others, for that reader. So a reader that has waited long
// joins the present readers. Its patience grows with the writer's wait, which keeps the writer from starving.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "common/system.hpp"

namespace farside {

enum class LockMode : uint8_t { shared, exclusive };

class WindowLock {
 public:
  static constexpr auto kLeastPatience = std::chrono::milliseconds(20);

  struct Claim {
    LockMode mode;
    uint32_t ticket;  // A writer's own; for a reader, the first writer that came after it.
    Clock::time_point overtake_at;
    bool counted = false;  // The reader is among the holders, and waits only for the present writer.
  };

  // Fails if anybody is in the way or waiting.
  bool try_acquire(LockMode mode) {
    if (tickets_.load() != served_.load()) return false;
    uint32_t holders = mode == LockMode::shared ? holders_.load() & ~kWriter : 0;
    return holders_.compare_exchange_strong(holders, holders + weight(mode));
  }

  // Joins the queue. advance() must then be called until it returns true.
  Claim enqueue(LockMode mode, Clock::time_point now) {
    if (mode == LockMode::exclusive) {
      if (tickets_.load() == served_.load()) head_since_.store(now.time_since_epoch().count());
      return {mode, tickets_.fetch_add(1), {}};
    }
    const uint32_t ticket = tickets_.load();
    const Clock::duration head_wait = now.time_since_epoch() - Clock::duration(head_since_.load());
    return {mode, ticket, now + std::max<Clock::duration>(kLeastPatience, head_wait)};
  }

  bool advance(Claim& claim, Clock::time_point now) {
    if (claim.mode == LockMode::exclusive) {
      uint32_t nobody = 0;
      if (served_.load() != claim.ticket || holders_.load() != 0) return false;
      if (!holders_.compare_exchange_strong(nobody, kWriter)) return false;
      head_since_.store(now.time_since_epoch().count());
      served_.store(claim.ticket + 1);
      return true;
    }
    if (!claim.counted) {
      if (!reached(served_.load(), claim.ticket) && now < claim.overtake_at) return false;
      holders_.fetch_add(kReader);
      claim.counted = true;
    }
    return (holders_.load() & kWriter) == 0;
  }

  // Also a full memory fence.
  void release(LockMode mode) { holders_.fetch_sub(weight(mode)); }

 private:
  static constexpr uint32_t kWriter = 1;
  static constexpr uint32_t kReader = 2;
  static constexpr uint32_t weight(LockMode mode) { return mode == LockMode::shared ? kReader : kWriter; }

  std::atomic<uint32_t> holders_{0};
  std::atomic<uint32_t> tickets_{0};
  std::atomic<uint32_t> served_{0};
  std::atomic<Clock::rep> head_since_{0};  // Since when the first writer in the queue has been first.
};

}  // namespace farside
