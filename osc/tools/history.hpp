// What one origin has done to the targets of one window. It finds that origin's own conflicts, and keeps what the
// targets need to find those between origins.
#pragma once

#include <memory>

#include "osc/tools/buffers.hpp"

namespace farside {

// How an operation touches its target's bytes.
struct Manner {
  static Manner of(const Operation& operation);

  bool writes() const { return touch == Touch::writes || touch == Touch::updates_atomically; }
  bool is_atomic() const { return touch == Touch::reads_atomically || touch == Touch::updates_atomically; }
  auto operator<=>(const Manner&) const = default;  // NOLINT(modernize-use-nullptr)

  Touch touch;
  Element element = Element::opaque;
  uint8_t misalignment = 0;
};

bool are_in_conflict(Manner a, Manner b);

// Counts the calls by which a process may have told another something, or heard from one.
struct Contacts {
  uint64_t told = 0;
  uint64_t heard = 0;
  // These count only if somebody locks exclusively.
  uint64_t unlocks = 0;
  uint64_t locks = 0;
};

// With whose accesses an access is compared.
enum class Company : uint8_t { none, active_epoch, passive_epoch };

struct Deed {
  const Caller* caller;
  Company company;
  Contacts began;
  std::optional<Contacts> completed{};
  bool outlasts_barrier = false;
};

class History {
 public:
  History(Reporter& reporter, int rank, size_t most_entries)
      : reporter_(reporter), rank_(rank), most_entries_(most_entries) {}

  // `start` is the displacement in bytes.
  void add(int target, uint64_t serial, uint64_t start, const Operation& operation, const Deed& deed);
  // Local completion ends only reads.
  void complete(const Selection& selection, bool remotely, Contacts now);
  // Calls visit(target, range, manner, deed), and then forgets what is complete.
  void hand_over(Company company, const std::function<void(int, Range, Manner, const Deed&)>& visit);
  size_t entries() const { return ranges_ + reads_.size() + writes_.size(); }

 private:
  using Incomplete = std::map<std::pair<int, uint64_t>, std::shared_ptr<Deed>>;
  struct Target {
    std::map<Manner, RangeMap<std::shared_ptr<Deed>>> by_manner;
    size_t incomplete_reads = 0;
    size_t incomplete_writes = 0;
    bool keeps_complete = false;
  };

  void check(int target, const Target& past, Range range, Manner manner, const Deed& deed);
  void forget(std::map<int, Target>::iterator target);

  Reporter& reporter_;
  int rank_;
  size_t most_entries_;
  size_t ranges_ = 0;
  std::map<int, Target> targets_;
  Incomplete reads_;
  Incomplete writes_;
};

}  // namespace farside
