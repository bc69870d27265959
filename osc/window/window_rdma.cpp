// The accelerated route between hosts: keys, transfers by RDMA, and window locks by NIC atomics.
#include <algorithm>

#include "osc/window/window.hpp"

namespace farside {
namespace {

// From this block length, RDMA beats the copies of a message, whatever it has to wait for first.
constexpr uint64_t kLongBlock = 8 * kKiB;
constexpr uint32_t kMostPending = 256;

RemoteAddress field_of(const Peer& peer, size_t offset) { return peer.route.state + static_cast<int64_t>(offset); }

}  // namespace

// Returns the keys. Without both, peers use messages.
std::vector<std::byte> Window::register_memory(Record& record) {
  NetworkBtl* btl = team_->network().accelerated_btl();
  if (!btl || policy_.flavor == Flavor::allocate_shared || record.on_device) return {};
  const Guard guard(engine_);
  const Ref<Registration> state = engine_.transports().try_expose(*btl, {record.state, sizeof(StateRegion)});
  const Ref<Registration> memory =
      state && record.memory.size > 0 ? engine_.transports().try_expose(*btl, record.memory) : Ref<Registration>();
  if (!state || (!memory && record.memory.size > 0)) return {};
  registrations_ = {state, memory};

  std::vector<std::byte> keys(state->key().begin(), state->key().end());
  record.state_key_length = static_cast<uint8_t>(keys.size());
  if (memory) keys.insert(keys.end(), memory->key().begin(), memory->key().end());
  record.memory_key_length = static_cast<uint8_t>(keys.size() - record.state_key_length);
  return keys;
}

void Window::exchange_keys(const ompi::Communicator& comm, std::span<const Record> records, Bytes own) {
  size_t longest = 0;
  // A NIC's atomics are not coherent with a CPU's, so either every rank takes every lock that way, or none does.
  nic_locks_ = team_->network().all_have_nic_atomics();
  for (const Record& record : records) {
    longest = std::max<size_t>(longest, record.state_key_length + record.memory_key_length);
    nic_locks_ = nic_locks_ && record.state_key_length > 0;
  }
  keys_ = Gathered(comm, own, longest);
}

RdmaAccess& Window::rdma(Peer& peer) {
  if (!peer.rdma) {
    const Record& record = records_[peer.rank];
    NetworkEndpoint& endpoint = team_->network().network_endpoint(peer.rank);
    const auto open = [&](size_t offset, size_t length) {
      return length == 0 ? nullptr : endpoint.open_region(keys_.of(peer.rank).subspan(offset, length));
    };
    peer.rdma = std::make_unique<RdmaAccess>(RdmaAccess{endpoint, open(0, record.state_key_length),
                                                        open(record.state_key_length, record.memory_key_length)});
  }
  return *peer.rdma;
}

// Atomics never come this way: a NIC's are not atomic against the executor's loops, nor does it have most ops.
bool Window::try_rdma(Guard& guard, Peer& peer, RemoteAddress base, const Operation& operation) {
  if (is_atomic(operation.action) || !rdma(peer).state) return false;
  RdmaAccess& access = *peer.rdma;
  const Buffer& local = operation.action == Action::put ? operation.origin : operation.result;
  const uint64_t block = operation.bytes / std::max(operation.target.total_blocks(), local.layout.total_blocks());

  std::unique_ptr<RemoteRegion> attached;
  if (policy_.flavor == Flavor::dynamic) {
    if (block < kLongBlock || operation.bytes < kLongDynamicTransfer) return false;
    attached = open_attached(guard, peer, range_at(base, operation.target.bounds()));
    if (!attached) return false;
  } else if (block >= kLongBlock && access.memory) {
    if (!admit_by_rdma(guard, peer)) admit(guard, peer);
  } else {
    if (!operation.is_contiguous() || !access.has_room_for_small() || !admit_by_rdma(guard, peer)) return false;
    ++access.small_unflushed;
  }

  RemoteRegion& region = attached ? *attached : *access.memory;
  Cursor target(operation.target);
  Stream buffer(local);
  for (uint64_t left = operation.bytes; left > 0;) {
    guard.wait_until([&] { return access.tally.pending < kMostPending; });
    const uint64_t step = std::min({left, target.run_ahead(), buffer.run_ahead()});
    const RemoteAddress remote = base + target.take_run(step);
    if (operation.action == Action::put) {
      region.write(remote, {buffer.take_run(step), step}, access.tally);
    } else {
      region.read(remote, {buffer.take_run(step), step}, access.tally);
    }
    left -= step;
  }
  note_unflushed(peer);
  engine_.note_rdma();
  // The wait is the NIC's alone, so a request is simply complete when the call returns.
  if (operation.request) await_rdma(guard, peer, Completion::local);
  return true;
}

// Asks each time, because nothing would tell this rank that the region has been detached.
std::unique_ptr<RemoteRegion> Window::open_attached(Guard& guard, Peer& peer, AddressRange range) {
  RegionKey answer{};
  Outbox& outbox = begin_messages(guard, peer);
  outbox.describe(range.start, answer);
  await_mark(guard, peer, outbox.flush());
  if (!AddressRange{RemoteAddress(answer.start), answer.size}.contains(range)) return nullptr;
  return peer.rdma->endpoint.open_region(answer.key());
}

// Admits the peer without its CPU. Returns false if that takes a message: in an active epoch, or behind a lock that is
// not confirmed yet.
bool Window::admit_by_rdma(Guard& guard, Peer& peer) {
  if (peer.epoch.admitted) return true;
  if (is_active() ||
      (peer.epoch.lock != Hold::none && peer.locking == Locking::message && !peer.channel->outbox().is_idle()))
    return false;
  RdmaAccess& access = *peer.rdma;
  while (access.fences_seen != fences_) {
    uint32_t fences = 0;
    access.state->read(field_of(peer, offsetof(StateRegion, fences)), std::as_writable_bytes(std::span(&fences, 1)),
                       access.tally);
    await_rdma(guard, peer, Completion::local);
    if (reached(fences, static_cast<uint32_t>(fences_))) access.fences_seen = fences_;
  }
  mark_admitted(peer);
  return true;
}

void Window::await_rdma(Guard& guard, Peer& peer, Completion completion) {
  if (!peer.rdma) return;
  RdmaAccess& access = *peer.rdma;
  const uint32_t& outstanding = completion == Completion::remote ? access.tally.pending : access.tally.borrowing;
  if (outstanding > 0) ++counts_for(peer)[Counter::round_trips];
  guard.wait_until([&] { return outstanding == 0; });
  if (completion == Completion::remote) access.small_unflushed = 0;
  require_alive(peer, access.endpoint);  // A tally also counts down when its operations fail.
}

// A peer's lock word under the NIC's atomics. No CPU can mark it as gated, so its takers do.
class Window::NicLock {
 public:
  NicLock(Window& window, Guard& guard, Peer& peer)
      : window_(window), guard_(guard), peer_(peer), access_(window.rdma(peer)) {}

  bool advance(LockClaim& claim, Clock::time_point now) {
    Gate& gate = *window_.gate_;
    for (uint64_t& guess = access_.free_lock_word; !claim.is_held();) {
      const uint64_t expected = guess;
      LockWord word = LockWord::of(expected);
      word.is_gated |= gate.is_recalled();
      LockClaim next = claim;
      next.step(word, now);
      const int ungated = next.hold() == Hold::exclusive ? 1 : 0;
      gate.count_ungated_locks(ungated);
      uint64_t found = 0;
      access_.state->compare_swap(field_of(peer_, offsetof(StateRegion, lock)), expected, word.bits(), found,
                                  access_.tally);
      window_.await_rdma(guard_, peer_, Completion::local);
      guess = found == expected ? word.bits() : found;
      if (found == expected) return (claim = next).is_held();
      gate.count_ungated_locks(-ungated);
    }
    return true;
  }

  void release(Hold hold) {
    const auto weight = static_cast<uint64_t>(hold);
    uint64_t before = 0;
    std::atomic_thread_fence(std::memory_order_seq_cst);  // The program's own stores come first.
    access_.state->fetch_add(field_of(peer_, offsetof(StateRegion, lock)), -weight, before, access_.tally);
    window_.await_rdma(guard_, peer_, Completion::remote);
    access_.free_lock_word = before - weight;
    if (hold == Hold::exclusive) window_.gate_->count_ungated_locks(-1);
  }

 private:
  Window& window_;
  Guard& guard_;
  Peer& peer_;
  RdmaAccess& access_;
};

Hold Window::lock_by_nic(Guard& guard, Peer& peer, LockMode mode) {
  NicLock lock(*this, guard, peer);
  LockAttempt attempt(mode, exclusive_locks_ > 0);
  for (Vigil vigil{"the lock, through the NIC,", &peer};;) {
    if (const Hold hold = attempt.advance(lock, *gate_, Clock::now()); hold != Hold::none) return hold;
    // The holder may need this core, or Open MPI's progress, and each try ends its own wait too soon for that.
    if (!vigil.since) ++counts_for(peer)[Counter::lock_waits];
    guard.give_way();
    keep_vigil(vigil, Clock::now());
  }
}

void Window::unlock_by_nic(Guard& guard, Peer& peer) { NicLock(*this, guard, peer).release(peer.epoch.lock); }

}  // namespace farside
