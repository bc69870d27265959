// Passive-target epochs: the rules of locks and flushes.
#pragma once

#include "osc/epoch/admission.hpp"
#include "osc/setup/hints.hpp"
#include "osc/sync/locks.hpp"

namespace farside {

class PassiveSync {
 public:
  PassiveSync(Peers& peers, Epochs& epochs, Admission& admission, Completion& completion, Locks& locks,
              Observer& observer, const Hints& hints, bool threaded)
      : peers_(peers),
        epochs_(epochs),
        admission_(admission),
        completion_(completion),
        locks_(locks),
        observer_(observer),
        hints_(hints),
        threaded_(threaded) {}

  // Without a mode, or `checks`, the program has asserted that no lock is in its way.
  void lock(Guard& guard, int rank, std::optional<LockMode> mode);
  void unlock(Guard& guard, int rank);
  void lock_all(Guard& guard, bool checks);
  void unlock_all(Guard& guard);
  void flush(Guard& guard, int rank, Level level);
  void flush_all(Guard& guard, Level level);

 private:
  void begin(Guard& guard, EpochKind kind);
  bool allows_quick_locks() const { return !threaded_ && !hints_.no_locks; }
  void close(Peer& peer);

  Peers& peers_;
  Epochs& epochs_;
  Admission& admission_;
  Completion& completion_;
  Locks& locks_;
  Observer& observer_;
  const Hints& hints_;
  bool threaded_;
};

}  // namespace farside
