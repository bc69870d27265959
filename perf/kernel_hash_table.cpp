#include <algorithm>
#include <cstddef>
#include <vector>

#include "epochs.hpp"
#include "kernels.hpp"
#include "result.hpp"
#include "window.hpp"

namespace bench {

namespace {

constexpr std::uint64_t kSlotsPerRank = 3001;
constexpr std::uint64_t kKeysPerRank = 1500;
constexpr std::uint64_t kNoKey = 0;

struct Slot {
  std::uint64_t key;
  std::uint64_t count;
};

std::uint64_t scramble(std::uint64_t value) {
  value *= 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9;
  return value ^ (value >> 32);
}

// Open addressing within the rank that owns a key.
class HashTable {
 public:
  explicit HashTable(WindowKind kind) : window_(kind, kSlotsPerRank * sizeof(Slot)) {
    window_.visit_own<Slot>([](Slot* slots) { std::fill_n(slots, kSlotsPerRank, Slot{kNoKey, 0}); });
  }

  MPI_Win win() const { return window_.handle(); }

  std::uint64_t nth_key(int rank, std::uint64_t n) const {
    return 1 + scramble(n * ranks_ + rank) % (kKeysPerRank * ranks_);
  }

  // Returns whether a look-up then finds the key counted.
  bool count(std::uint64_t key) const {
    const int owner = owner_of(key);
    const MPI_Aint slot = claim_slot(owner, key);
    const std::uint64_t one = 1;
    MPI_Accumulate(&one, 1, MPI_UINT64_T, owner, slot + MPI_Aint{offsetof(Slot, count)}, 1, MPI_UINT64_T, MPI_SUM,
                   win());
    Slot found{};
    MPI_Get_accumulate(nullptr, 0, MPI_UINT64_T, &found, 2, MPI_UINT64_T, owner, slot, 2, MPI_UINT64_T, MPI_NO_OP,
                       win());
    MPI_Win_flush(owner, win());
    return found.key == key && found.count > 0;
  }

  // Collective. Whether this rank's slots hold the counts of the first `keys_each` keys of all ranks, and no more.
  bool holds_counts(std::uint64_t keys_each) const {
    std::vector<std::uint64_t> expected(kKeysPerRank * ranks_ + 1);
    for (int rank = 0, own = own_rank(); rank < ranks_; ++rank) {
      for (std::uint64_t n = 0; n < keys_each; ++n) {
        if (const std::uint64_t key = nth_key(rank, n); owner_of(key) == own) ++expected[key];
      }
    }
    std::vector<std::uint64_t> found(expected.size());
    bool right = true;
    window_.visit_own<Slot>([&](const Slot* slots) {
      for (const Slot* slot = slots; right && slot != slots + kSlotsPerRank; ++slot) {
        right = slot->key < found.size() && found[slot->key] == 0;
        if (right) found[slot->key] = slot->count;
      }
    });
    return right && found == expected;
  }

 private:
  int owner_of(std::uint64_t key) const { return static_cast<int>(key % ranks_); }

  MPI_Aint claim_slot(int owner, std::uint64_t key) const {
    for (std::uint64_t index = scramble(key) % kSlotsPerRank;; index = (index + 1) % kSlotsPerRank) {
      const MPI_Aint slot = window_.start(owner) + static_cast<MPI_Aint>(index * sizeof(Slot));
      std::uint64_t holder = kNoKey;
      MPI_Compare_and_swap(&key, &kNoKey, &holder, MPI_UINT64_T, owner, slot, win());
      MPI_Win_flush(owner, win());
      if (holder == kNoKey || holder == key) return slot;
    }
  }

  Window window_;
  int ranks_ = rank_count();
};

}  // namespace

double time_hash_table(const Options& options) {
  const HashTable table(options.window);
  const int rank = own_rank();
  std::uint64_t keys = 0;
  bool all_found = true;
  Timing timing{};
  {
    const LockAllEpoch epoch(table.win(), true);
    timing = time_all_ranks(options.seconds_per_row, [&] { all_found &= table.count(table.nth_key(rank, keys++)); });
  }
  require_right_data(table.holds_counts(keys) && all_found);
  return timing.seconds_each;
}

}  // namespace bench
