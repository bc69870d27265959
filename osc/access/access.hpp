// A put, get or atomic that the fast paths have not taken: the epoch, the bounds, the way, and then that way.
#pragma once

#include "osc/access/choose.hpp"
#include "osc/access/locator.hpp"
#include "osc/setup/hints.hpp"

namespace farside {

// When an operation's request is complete.
enum class Done : bool { now, later };

class Access {
 public:
  Access(Peers& peers, Epochs& epochs, Admission& admission, Locator& locator, Completion& completion,
         Observer& observer, const Hints& hints)
      : peers_(peers),
        epochs_(epochs),
        admission_(admission),
        locator_(locator),
        completion_(completion),
        observer_(observer),
        hints_(hints) {}

  // `Op` is Operation or SmallOperation.
  template <class Op>
  Done perform(Guard& guard, int rank, int64_t displacement, const Op& operation) {
    Peer& peer = admission_.open(guard, rank);
    if (operation.bytes == 0) return Done::now;
    const Locator::Found found = locator_.find(guard, peer, displacement, operation.bounds(), operation.layout());
    observer_.on_access(peer, found.place, operation.bytes);
    const bool joins_batch = std::is_same_v<Op, SmallOperation> && Completion::is_gathering(peer);
    const Way way = choose(
        peer.reach, found.place, joins_batch, [&] { return work_of(operation); }, [&] { return moment_of(peer); },
        thresholds);
    if constexpr (std::is_same_v<Op, SmallOperation>) {
      // A copy, so that the compiler can keep the original in registers.
      if (way != Way::message || !joins_batch) return run(guard, way, peer, found, SmallOperation(operation));
      peer.channel->outbox().submit(operation, found.address);
      return Done::now;
    } else {
      return run(guard, way, peer, found, operation);
    }
  }

 private:
  static Work work_of(const SmallOperation& operation) { return {operation.action, operation.bytes}; }
  static Work work_of(const Operation& operation);
  Moment moment_of(Peer& peer);

  Done run(Guard& guard, Way way, Peer& peer, Locator::Found found, const SmallOperation& operation);
  Done run(Guard& guard, Way way, Peer& peer, Locator::Found found, const Operation& operation);
  template <class Op>
  Done run_mapped(Guard& guard, Peer& peer, std::byte* memory, const Op& operation);
  // Empty if the system refuses that way, and nothing has been done.
  std::optional<Done> try_directly(Guard& guard, Way way, Peer& peer, Locator::Found found, const Operation& operation);

  Peers& peers_;
  Epochs& epochs_;
  Admission& admission_;
  Locator& locator_;
  Completion& completion_;
  Observer& observer_;
  const Hints& hints_;
};

}  // namespace farside
