#include "osc/message/executor.hpp"

#include <algorithm>

#include "osc/message/direct.hpp"

namespace farside {
namespace {

// Flow control keeps an origin far below this.
constexpr size_t kMostParked = 4 * size_t{kFlowWindow};
constexpr size_t kLargestFlattened = 32 * kKiB;

// Empty if it is cut short, or has a part without data.
std::optional<Shape> read_shape(const Command& command, FrameReader& commands) {
  Shape shape = Shape::run(0, command.length);
  if ((command.flags & Command::kRepeats) != 0) {
    const std::optional<Repeat> repeat = commands.read<Repeat>();
    if (!repeat) return {};
    shape.count = repeat->count;
    shape.stride = repeat->stride;
    if (repeat->blocks > 0) {
      const auto* blocks = reinterpret_cast<const Block*>(commands.take(uint64_t{repeat->blocks} * sizeof(Block)));
      if (!blocks) return {};
      set_pattern(shape, {blocks, repeat->blocks});
      const auto is_empty = [](Block block) { return block.length == 0; };
      if (shape.common_length == 0 && std::any_of(blocks, blocks + repeat->blocks, is_empty)) return {};
    }
  }
  if (shape.length != command.length || shape.bytes() == 0) return {};
  return shape;
}

bool is_well_formed(const Command& command, const Shape& shape, size_t largest_frame) {
  switch (command.action) {
    case Action::get:
      return shape.bytes() <= kLargestFetch;
    case Action::probe:
      return shape.total_blocks() <= kLargestFetch;
    case Action::pull:
    case Action::push:
      return shape.is_run();
    case Action::compare_swap:
      return can_compare_and_swap(command.element) && command.op == Op::replace && shape.is_run() &&
             shape.length == size_of(command.element);
    case Action::accumulate:
    case Action::fetch_accumulate:
      return static_cast<size_t>(command.op) < kOps && static_cast<size_t>(command.element) < kElements &&
             is_defined(command.op, command.element) && shape.bytes() <= largest_frame - sizeof(FrameHeader) &&
             holds_whole_elements(shape, command.element);
    default:
      return true;
  }
}

uint64_t data_after(const Command& command, const Shape& shape) {
  if (command.action == Action::pull || command.action == Action::push) return sizeof(uint64_t);
  if (command.action == Action::compare_swap) return 2 * shape.length;
  return has_operands(command.action, command.op) ? shape.bytes() : 0;
}

// Runs ahead of the executor and fetches the memory of plain commands, so that their cache misses overlap. A prefetch
// of any address is harmless.
class Lookahead {
 public:
  Lookahead(Bytes commands, uint64_t to_own_address) : commands_(commands), to_own_address_(to_own_address) {
    if (commands.size() < kDepth * sizeof(Command)) commands_ = {};
    for (size_t i = 0; i < kDepth && !commands_.empty(); ++i) step();
  }

  void step() {
    if (at_ + sizeof(Command) > commands_.size()) return;
    Command command;
    std::memcpy(&command, &commands_[at_], sizeof command);
    __builtin_prefetch(RemoteAddress(command.address + to_own_address_).own_pointer());
    at_ += sizeof command + (has_operands(command.action, command.op) ? command.length : 0);
    if (command.flags != 0 || command.action > Action::fetch_accumulate) commands_ = {};
  }

 private:
  static constexpr size_t kDepth = 24;

  Bytes commands_;
  uint64_t to_own_address_;
  size_t at_ = 0;
};

}  // namespace

Executor::Executor(Link& link, Exposure& exposure, Pairing& pairing, KnownAs known_as)
    : Parked(link.agenda(), link.token()), link_(link), exposure_(exposure), pairing_(pairing), known_as_(known_as) {}

void Executor::on_request(const FrameHeader& header, Frame body) {
  FrameReader commands(body);
  if (is_stopped_ || (!is_parked() && run(header, commands))) return;
  if (parked_bytes_ > kMostParked) return refuse({Refusal::Reason::malformed, 0, 0, 0});
  park();
  parked_.push_back({StoredFrame(header, commands.rest())});
  parked_bytes_ += sizeof(ParkedFrame) + parked_.back().frame.bytes.size();
}

std::byte* Executor::place_for(const FrameHeader& header, Bytes commands, size_t payload) const {
  if (is_stopped_ || is_parked() || !has_left_fences(header) || commands.size() != sizeof(Command)) return nullptr;
  const Command put = *FrameReader({commands, {}}).read<Command>();
  if (put.action != Action::put || (put.flags & Command::kRepeats) != 0 || put.length != payload || is_doomed(put))
    return nullptr;
  const AddressRange range{RemoteAddress(own_address(put)), payload};
  return exposure_.holds(range) && !exposure_.on_device.overlap(range) ? range.start.own_pointer() : nullptr;
}

int Executor::resume() {
  int finished = 0;
  for (; is_parked(); parked_.pop_front(), ++finished) {
    ParkedFrame& first = parked_.front();
    const Bytes bytes = first.frame.bytes;
    FrameReader commands({bytes.subspan(first.done), {}});
    if (!run(first.frame.header, commands)) {
      first.done = bytes.size() - commands.rest().head.size();
      break;
    }
    parked_bytes_ -= sizeof(ParkedFrame) + bytes.size();
  }
  return finished;
}

[[gnu::flatten]] bool Executor::run(const FrameHeader& header, FrameReader& commands) {
  if (!has_left_fences(header)) return false;
  for (Lookahead ahead(commands.rest().head, own_address({})); !commands.at_end(); ahead.step()) {
    const FrameReader before = commands;
    Outcome outcome = Outcome::malformed;
    if (std::optional<Command> command = commands.read<Command>()) {
      if (is_on_memory(command->action)) command->address = own_address(*command);
      outcome =
          is_on_memory(command->action) ? run_on_memory(*command, commands) : run_on_state(*command, header.source);
    }
    if (outcome == Outcome::must_wait) {
      if (reply_) send_reply();
      commands = before;
      return false;
    }
    if (outcome == Outcome::malformed) {
      refuse({Refusal::Reason::malformed, 0, 0, 0});
      break;
    }
  }
  finished_mark_ = header.mark;
  if (header.kind == FrameKind::request_with_receipt || reply_) {
    std::atomic_thread_fence(std::memory_order_release);  // A receipt promises that the stores are visible.
    send_reply();
  }
  return true;
}

Executor::Outcome Executor::run_on_memory(const Command& command, FrameReader& commands) {
  const std::optional<Shape> shape = read_shape(command, commands);
  if (!shape || !is_well_formed(command, *shape, link_.endpoint().limits().largest)) return Outcome::malformed;
  const uint64_t data_bytes = data_after(command, *shape);
  const std::byte* data = commands.take(data_bytes);
  if (!data && data_bytes > 0) return Outcome::malformed;

  const RemoteAddress base(command.address);
  const bool doomed = is_doomed(command);
  const std::optional<Bounds> bounds = shape->is_run() ? Bounds{0, command.length} : bounds_of(*shape);
  refused_last_ = doomed || !bounds || !exposure_.holds(base, *shape, *bounds);
  if (bounds && !refused_last_) {
    if (!exposure_.on_device.empty() && exposure_.on_device.overlap(range_at(base, *bounds))) [[unlikely]]
      return run_on_device(command, *shape, data);
    execute(command, *shape, *bounds, data);
  } else if (!doomed || fetches(command.action)) {
    refuse(
        {Refusal::Reason::out_of_range, command.address, shape->bytes(), fetches(command.action) ? shape->bytes() : 0});
  }
  return Outcome::done;
}

void Executor::execute(const Command& command, const Shape& shape, Bounds bounds, const std::byte* data) {
  std::byte* base = RemoteAddress(command.address).own_pointer();
  const TargetLocks locks{&exposure_.state.accumulate_locks};
  const uint64_t bytes = shape.bytes();
  switch (command.action) {
    case Action::put:
      if (data != base) scatter(base, shape, data);  // Else the btl has placed it.
      return;
    case Action::get:
      return bytes < kBorrowFrom ? gather(reply(bytes).append(bytes), base, shape) : reply_with(base, shape);
    case Action::accumulate:
      return accumulate_shape(locks, command.op, command.element, base, shape, bounds, data, nullptr);
    case Action::fetch_accumulate:
      return accumulate_shape(locks, command.op, command.element, base, shape, bounds, data,
                              reply(bytes).append(bytes));
    case Action::compare_swap: {
      std::byte* before = reply(bytes).append(bytes);
      const auto held = locks.hold(RemoteAddress(command.address), bytes);
      return compare_and_swap(base, data, data + bytes, before, bytes);
    }
    case Action::pull:
    case Action::push: {
      const RemoteAddress origin(*FrameReader({{data, sizeof(uint64_t)}, {}}).read<uint64_t>());
      RemoteMemory* memory = link_.endpoint().memory();
      const bool copied = memory && (command.action == Action::pull ? memory->read(origin, shape, base)
                                                                    : memory->write(origin, shape, base));
      if (!copied) refuse({Refusal::Reason::copy_failed, command.address, bytes, 0});
      return;
    }
    default:
      return;
  }
}

[[gnu::noinline]] Executor::Outcome Executor::run_on_device(const Command& command, const Shape& shape,
                                                            const std::byte* data) {
  if (command.action == Action::probe) return Outcome::done;
  if (command.action == Action::pull || command.action == Action::push) return Outcome::malformed;
  if (on_progress_thread) return Outcome::must_wait;

  const uint64_t bytes = shape.bytes();
  std::vector<std::byte> fetched(fetches(command.action) ? bytes : 0);
  Operation operation(
      command.action, command.op, [&] { return Layout(shape, 1, 0); }, [&] { return packed_buffer(data, bytes); },
      [&] { return packed_buffer(fetched.data(), fetched.size()); });
  operation.element = command.element;
  operation.bytes = bytes;
  if (command.action == Action::compare_swap) operation.expected = data + bytes;
  if (!exposure_.on_device.accelerator().run(operation, RemoteAddress(command.address),
                                             {&exposure_.state.accumulate_locks}, bytes)) {
    refuse({Refusal::Reason::device_failed, command.address, bytes, fetched.size()});
    return Outcome::done;
  }
  for (Bytes rest = fetched; !rest.empty();) {
    const size_t step = std::min(rest.size(), link_.longest_data());
    copy_bytes(reply(step).append(step), rest.data(), step);
    rest = rest.subspan(step);
  }
  return Outcome::done;
}

[[gnu::noinline]] void Executor::reply_with(std::byte* base, const Shape& shape) {
  uint64_t left = shape.bytes();
  const Layout layout(shape, 1, 0);
  Stream source(base, layout);
  while (left > 0) {
    uint64_t step = std::min<uint64_t>(left, link_.longest_data());
    const bool borrows = link_.is_worth_borrowing(step) && source.run_ahead() >= step;
    if (!borrows) step = std::min(step, thresholds.messages.part);
    if (reply_ && reply_->size() > (borrows ? Endpoint::kLongestBorrowingHead : thresholds.messages.part - step))
      send_reply();
    if (borrows) {
      reply(step).borrow({source.take_run(step), step});
    } else {
      source.read(reply(step).append(step), step);
    }
    left -= step;
  }
}

[[gnu::noinline]] Executor::Outcome Executor::run_on_state(const Command& command, uint32_t origin) {
  FenceTally& fence = exposure_.fence;
  if (command.action == Action::fence_notice) {
    if (command.address >= exposure_.ranks) return Outcome::malformed;
    fence.notices[static_cast<uint32_t>(command.address)] += command.length;
    return Outcome::done;
  }
  if (command.action == Action::describe) {
    describe_region(command.address);
    return Outcome::done;
  }
  if (RemoteAddress(command.address) != known_as_.state) return Outcome::malformed;

  if (command.action == Action::lock) return take_lock(command.length, origin);
  if (command.action == Action::await_post) {
    // The origin's earlier epochs are all complete by now.
    return pairing_.posted.load() > pairing_.completed.load() ? Outcome::done : Outcome::must_wait;
  }
  // The rest end an epoch, after which the memory may change.
  if (has_lent_memory()) return Outcome::must_wait;
  if (command.action == Action::unlock && held_ != Hold::none) {
    exposure_.state.lock.release(held_);
    if (std::exchange(held_, Hold::none) == Hold::gated) exposure_.gate->leave();
  } else if (command.action == Action::complete) {
    pairing_.completed.fetch_add(1, std::memory_order_release);
  } else if (command.action == Action::fence_round) {
    pairing_.arrive({command.length});
  } else if (command.action == Action::fence_end) {
    ++fence.ends;
  } else {
    return Outcome::malformed;
  }
  return Outcome::done;
}

void Executor::describe_region(uint64_t address) {
  RegionKey answer{};
  if (const auto next = exposure_.registered.upper_bound(address); next != exposure_.registered.begin()) {
    const auto& [start, region] = *std::prev(next);
    if (address - start < region.size) {
      const Bytes key = region.registration->key();
      answer = {start, region.size, key.size(), {}};
      std::copy(key.begin(), key.end(), answer.key_bytes.begin());
    }
  }
  reply(sizeof answer).append_value(answer);
}

[[gnu::noinline]] Executor::Outcome Executor::take_lock(uint32_t wish, uint32_t origin) {
  const uint32_t mode = wish & ~kHoldsAnother;
  if (held_ != Hold::none || mode > static_cast<uint32_t>(LockMode::exclusive)) return Outcome::malformed;
  WindowLock& lock = exposure_.state.lock;
  if (!attempt_) held_ = lock.try_acquire(static_cast<LockMode>(mode));
  if (held_ == Hold::none) {
    if (!attempt_) attempt_.emplace(static_cast<LockMode>(mode), wish != mode);
    held_ = attempt_->advance(lock, *exposure_.gate, Clock::now());
    if (held_ == Hold::none) return Outcome::must_wait;
    attempt_.reset();
  }
  lock.note_holder(static_cast<int>(origin));
  return Outcome::done;
}

bool Executor::has_lent_memory() {
  if (reply_ && !reply_->payload().empty()) {
    // A copy is cheaper than a second frame for the receipt.
    if (reply_->size() <= kLargestFlattened) {
      reply_->flatten();
    } else {
      send_reply();
    }
  }
  return unsent_.borrowing > 0;
}

Message& Executor::reply(size_t bytes) {
  if (reply_ && (!reply_->payload().empty() || reply_->size() + bytes > link_.endpoint().limits().largest))
    send_reply();
  if (!reply_) reply_ = link_.begin_frame(unsent_);
  return *reply_;
}

[[gnu::noinline]] void Executor::send_reply() {
  link_.send(reply_ ? std::move(reply_) : link_.begin_frame(unsent_), FrameKind::reply, finished_mark_);
}

[[gnu::noinline]] void Executor::refuse(const Refusal& refusal) {
  if (reply_) send_reply();
  MessagePtr message = link_.begin_frame(unsent_);
  message->append_value(refusal);
  link_.send(std::move(message), FrameKind::refusal, finished_mark_);
}

}  // namespace farside
