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
    constexpr bool kIsSmall = std::is_same_v<Op, SmallOperation>;
    Peer& peer = admission_.open(guard, rank);
    if (operation.bytes == 0) return Done::now;
    const Locator::Found found = locator_.find(guard, peer, displacement, operation.bounds(), operation.layout());
    const bool joins_batch = kIsSmall && peer.channel && peer.channel->outbox().is_gathering();
    const Way way = choose(
        peer.reach, found.place, joins_batch, [&] { return work_of(operation); }, [&] { return moment_of(peer); },
        thresholds);
    observer_.on_access(peer, found.place, operation.bytes);

    if (way == Way::mapped) return run_mapped(guard, peer, found.pointer, operation);
    if (way != Way::message) {
      if (const std::optional<Done> done = try_directly(guard, way, peer, found, operation)) return *done;
    }
    if constexpr (kIsSmall) {
      completion_.outbox_for(guard, peer).submit(operation, found.address);
      return Done::now;
    } else {
      return send(guard, peer, found, operation);
    }
  }

 private:
  static Work work_of(const SmallOperation& operation) { return {operation.action, operation.bytes}; }
  static Work work_of(const Operation& operation);
  Moment moment_of(Peer& peer);

  template <class Op>
  [[gnu::noinline]] Done run_mapped(Guard& guard, Peer& peer, std::byte* memory, const Op& operation) {
    admission_.admit(guard, peer);
    // Another thread may look up another region meanwhile, unless this one is kept for the slot.
    const Ref<Segment> kept =
        peer.regions.segment.get() != peer.regions.shown.get() ? peer.regions.segment : Ref<Segment>();
    const size_t granularity = hints_.bytes_per_lock();
    guard.release();
    farside::run_mapped(operation, memory, peer.state->accumulate_lock, granularity);
    return Done::now;
  }
  // Empty if the system refuses that way, and nothing has been done.
  std::optional<Done> try_directly(Guard& guard, Way way, Peer& peer, Locator::Found found,
                                   const SmallOperation& operation);
  std::optional<Done> try_directly(Guard& guard, Way way, Peer& peer, Locator::Found found, const Operation& operation);
  Done send(Guard& guard, Peer& peer, Locator::Found found, const Operation& operation);

  Peers& peers_;
  Epochs& epochs_;
  Admission& admission_;
  Locator& locator_;
  Completion& completion_;
  Observer& observer_;
  const Hints& hints_;
};

}  // namespace farside
