#include "osc/message/outbox.hpp"

#include <algorithm>

namespace farside {
namespace {

// Stands for what a frame costs beyond its bytes, and so bounds how many can be under way.
constexpr uint32_t kFrameCost = 512;
constexpr size_t kCommandOverhead = sizeof(Command) + sizeof(Repeat);

}  // namespace

// An operation that takes more than one plain command. It outlives the call, and the user's datatypes.
struct Outbox::Transfer : Counted {
  Transfer(const Operation& whole, RemoteAddress target_base, size_t atomic_limit)
      : Counted("transfer"), operation(whole), base(target_base), granularity(atomic_limit) {}

  Operation operation;
  RemoteAddress base;
  size_t granularity;
  std::array<Ref<const TypeMap>, 3> types{Ref(operation.target.borrowed()), Ref(operation.origin.layout.borrowed()),
                                          Ref(operation.result.layout.borrowed())};
  Cursor target{operation.target};
  Stream origin{operation.origin};
  Stream result{operation.result};
  uint64_t left = operation.bytes;
  Cursor probe{operation.target};
  uint64_t left_to_probe = 0;
  uint64_t fetched_from = 0;
  uint8_t flags = 0;
};

Outbox::Outbox(Link& link, const std::atomic<uint32_t>& fences)
    : link_(link), agenda_(link.agenda()), fences_(fences) {}

Outbox::~Outbox() {
  if (on_agenda_) std::erase(agenda_.holding, this);
}

bool Outbox::submit(const Operation& operation, RemoteAddress base, size_t granularity, Probe probe) {
  const uint64_t fetched_from = bytes_expected_;
  const Shape* shape = operation.as_one_shape();
  if (!shape || !fits_one_command(operation, *shape, granularity)) {
    unfinished_ = make_ref<Transfer>(operation, base, granularity);
    unfinished_->fetched_from = fetched_from;
    if (probe == Probe::yes) unfinished_->left_to_probe = operation.bytes;
    continue_transfer();
    return true;
  }

  if (operation.expected) {
    add_small({operation.action, operation.op, operation.element, operation.bytes, operation.origin.start(),
               operation.result.start(), operation.expected},
              base + shape->offset);
  } else {
    add_with_data({operation.action, operation.op, operation.element}, base, *shape,
                  {operation.origin.start(), operation.reads_origin() ? operation.bytes : 0});
    if (operation.writes_result()) expect(operation.bytes, operation.result.start(), nullptr);
  }
  const bool waits = operation.request && (operation.writes_result() || !batch_->payload().empty());
  if (waits) await_receipt(operation.request, fetched_from);
  ship_if_full();
  return waits;
}

bool Outbox::fits_one_command(const Operation& operation, const Shape& shape, size_t granularity) const {
  return operation.bytes + shape.pattern().size_bytes() <=
             std::min<uint64_t>(link_.longest_data(), thresholds.messages.part) &&
         (!is_atomic(operation.action) || operation.bytes <= granularity);
}

void Outbox::submit(const SmallOperation& operation, RemoteAddress address) {
  add_small(operation, address);
  ship_if_full();
}

void Outbox::add_small(const SmallOperation& operation, RemoteAddress address) {
  const uint64_t bytes = operation.bytes;
  const uint64_t operands = has_operands(operation.action, operation.op) ? bytes : 0;
  const uint64_t whole = sizeof(Command) + operands + (operation.expected ? bytes : 0);
  make_room(operation.action, whole);
  const Command command{operation.action, operation.op, operation.element, 0, static_cast<uint32_t>(bytes),
                        address.value()};
  std::byte* to = batch_->append(whole);
  std::memcpy(to, &command, sizeof command);
  if (operands > 0) copy_bytes(to + sizeof command, operation.origin, bytes);
  if (operation.expected) copy_bytes(to + sizeof command + operands, operation.expected, bytes);
  if (fetches(operation.action)) expect(bytes, operation.result, nullptr);
}

void Outbox::continue_transfer() {
  while (unfinished_ && (flow_allows_more() || has_reached(asked_))) {
    Transfer& transfer = *unfinished_;
    add_piece(transfer);
    if (transfer.left == 0) {
      if (transfer.operation.request) await_receipt(transfer.operation.request, transfer.fetched_from);
      unfinished_ = {};
    }
    ship_if_full();
    // Only a receipt resumes a transfer.
    if (unfinished_ && !flow_allows_more()) flush();
  }
}

void Outbox::add_piece(Transfer& transfer) {
  const Operation& operation = transfer.operation;
  const size_t room = link_.longest_data();
  const auto most_blocks = static_cast<uint32_t>(room / 2 / sizeof(Block));

  uint64_t most = operation.target.is_run() ? room : room / 2;
  if (!operation.is_contiguous()) most = std::min(most, thresholds.messages.part);
  if (is_atomic(operation.action)) most = std::min<uint64_t>(most, transfer.granularity);
  if (most < transfer.left && most > thresholds.messages.part) most -= most % thresholds.messages.part;
  if (operation.action == Action::get) most = kLargestFetch;

  if (transfer.left_to_probe > 0) {
    const Shape shape = transfer.probe.next(std::min<uint64_t>(transfer.left_to_probe, kLargestFetch), most_blocks);
    const bool is_one_command =
        shape.bytes() == operation.bytes && operation.bytes <= most && operation.element != Element::short_int;
    transfer.left_to_probe -= shape.bytes();
    if (!is_one_command) {
      add_command({.action = Action::probe, .flags = transfer.flags}, transfer.base, shape, 0);
      transfer.flags = Command::kContinues;
      return;
    }
  }

  const Shape shape = next_elements(transfer.target, operation.element, std::min(most, transfer.left), most_blocks);
  const uint64_t bytes = shape.bytes();
  const uint64_t data = operation.reads_origin() ? bytes : 0;
  const Command command{operation.action, operation.op, operation.element, transfer.flags};
  if (data > 0 && transfer.origin.run_ahead() >= data) {
    add_with_data(command, transfer.base, shape, {transfer.origin.take_run(data), data});
  } else {
    add_command(command, transfer.base, shape, data);
    transfer.origin.read(batch_->append(data), data);
  }
  if (operation.writes_result()) expect(bytes, nullptr, &transfer);
  transfer.left -= bytes;
  transfer.flags = Command::kContinues;
}

void Outbox::add_with_data(const Command& command, RemoteAddress base, const Shape& shape, Bytes data) {
  const bool borrows = link_.is_worth_borrowing(data.size());
  // A put that is alone in its frame can be received in place.
  const bool goes_alone = command.action == Action::put && data.size() >= thresholds.messages.long_put;
  if (borrows && batch_ && (goes_alone || batch_->size() + kCommandOverhead > Endpoint::kLongestBorrowingHead)) ship();
  add_command(command, base, shape, data.size());
  if (borrows && batch_->size() <= Endpoint::kLongestBorrowingHead) return batch_->borrow(data);
  copy_bytes(batch_->append(data.size()), data.data(), data.size());
}

void Outbox::delegate(Action action, RemoteAddress target, const std::byte* origin, uint32_t bytes) {
  add_command({action}, target, Shape::run(0, bytes), sizeof(uint64_t));
  batch_->append_value(RemoteAddress::of(origin).value());
}

void Outbox::describe(RemoteAddress address, RegionKey& answer) {
  add_command({Action::describe}, address, Shape::run(0, 0), 0);
  expect(sizeof answer, reinterpret_cast<std::byte*>(&answer), nullptr);
}

void Outbox::signal(Action action, uint32_t argument, uint64_t address) {
  add_command({action}, RemoteAddress(address), Shape::run(0, argument), 0);
  ship_if_full();
}

void Outbox::make_room(Action action, size_t bytes) {
  if (!batch_ || !batch_->payload().empty() || batch_->size() + bytes > limits_.largest) begin_batch();
  agenda_.ompi_polls_since_command = 0;
  // The target waits for the signals of a fence itself.
  batch_needs_effect_ = batch_needs_effect_ || action < Action::fence_notice;
}

[[gnu::noinline]] void Outbox::begin_batch() {
  ship();
  batch_ = link_.begin_frame(unsent_);
  limits_ = link_.endpoint().limits();
  batch_is_in_burst_ = false;
  if (!on_agenda_) agenda_.holding.push_back(this);
  on_agenda_ = true;
}

void Outbox::add_command(Command command, RemoteAddress base, const Shape& shape, uint64_t data_to_follow) {
  const Bytes pattern = std::as_bytes(shape.pattern());
  make_room(command.action, kCommandOverhead + pattern.size() + data_to_follow);
  command.length = static_cast<uint32_t>(shape.length);
  command.address = (base + shape.offset).value();
  if (shape.is_run()) return batch_->append_value(command);
  command.flags |= Command::kRepeats;
  batch_->append_value(command);
  batch_->append_value(Repeat{static_cast<uint32_t>(shape.count), shape.block_count, shape.stride});
  std::copy(pattern.begin(), pattern.end(), batch_->append(pattern.size()));
}

void Outbox::expect(uint64_t bytes, std::byte* destination, Transfer* transfer) {
  fetches_.push_back({bytes, destination, Ref(transfer)});
  bytes_expected_ += bytes;
  batch_fetches_ += static_cast<uint32_t>(bytes);
  batch_needs_receipt_ = true;
}

void Outbox::await_receipt(Request* request, uint64_t fetched_from) {
  requests_.push_back({request, fetched_from, bytes_expected_});
  agenda_.holds_request = true;
  batch_needs_receipt_ = true;
}

// The last piece of an operation waits for a flush or unlock to ride on it, unless that would delay much data.
void Outbox::ship_if_full() {
  if (batch_->head().size() >= limits_.batch + sizeof(FrameHeader) || batch_fetches_ >= kLargestFetch) ship();
}

[[gnu::noinline]] void Outbox::ship() {
  if (!batch_) return;
  issued_ += kFrameCost + batch_->size() + batch_fetches_;
  if (std::exchange(batch_fetches_, 0) > 0) fetch_mark_ = issued_;
  if (std::exchange(batch_needs_effect_, false)) effect_mark_ = issued_;
  const bool receipt =
      std::exchange(batch_needs_receipt_, false) || (asks_for_receipts_ && issued_ - asked_ >= kFlowWindow / 4);
  if (receipt) asked_ = issued_;
  for (auto waiting = requests_.rbegin(); waiting != requests_.rend() && !waiting->mark; ++waiting) {
    waiting->mark = issued_;
  }
  link_.send(std::move(batch_), receipt ? FrameKind::request_with_receipt : FrameKind::request,
             static_cast<uint32_t>(issued_), fences_.load(std::memory_order_relaxed));
}

uint64_t Outbox::flush() {
  if (!batch_ && asked_ < effect_mark_) batch_ = link_.begin_frame(unsent_);
  batch_needs_receipt_ = batch_ != nullptr;
  ship();
  return asked_;
}

uint64_t Outbox::ping() {
  if (!batch_) batch_ = link_.begin_frame(unsent_);
  return flush();
}

// The program may turn to computing now, so a lone operation leaves at once, and only a burst is held back.
bool Outbox::ends_a_pause() {
  if (std::exchange(batch_is_in_burst_, true)) return false;
  const Clock::time_point now = Clock::now();
  if (now < burst_until_) return false;
  burst_until_ = now + std::chrono::microseconds(thresholds.messages.pause_us);
  return true;
}

uint64_t Outbox::flush_local() {
  if (batch_ && (batch_fetches_ > 0 || !batch_->payload().empty() || ends_a_pause())) ship();
  return fetch_mark_;
}

void Outbox::release_held() {
  on_agenda_ = false;
  ship();
}

void Outbox::on_reply(const FrameHeader& header, Frame body) {
  if (has_given_up_) return;
  consume(body.head.data(), body.head.size());
  if (!body.tail.empty())
    consume(body.tail.data() == place_for(body.tail.size()) ? nullptr : body.tail.data(), body.tail.size());
  const uint32_t newly_confirmed = header.mark - static_cast<uint32_t>(confirmed_);
  if (newly_confirmed > issued_ - confirmed_) return;
  confirmed_ += newly_confirmed;
  for (; !requests_.empty() && requests_.front().mark && has_reached(*requests_.front().mark); requests_.pop_front()) {
    agenda_.finished.push_back({requests_.front().request, requests_.front().refused});
  }
  continue_transfer();
}

std::byte* Outbox::place_for(uint64_t bytes) const {
  if (fetches_.empty() || fetches_.front().bytes < bytes) return nullptr;
  if (!fetches_.front().transfer) return fetches_.front().destination;
  const Stream& result = fetches_.front().transfer->result;
  return result.run_ahead() >= bytes ? result.peek_run(bytes) : nullptr;
}

void Outbox::on_refusal(Frame body) {
  const std::optional<Refusal> refusal = FrameReader(body).read<Refusal>();
  if (!refusal) return;
  if (refusal->reason == Refusal::Reason::copy_failed) {
    has_failed_delegation_ = true;
    return;
  }
  if (!refusal_) refusal_ = refusal;
  for (Waiting& waiting : requests_) {
    if (refusal->unfetched == 0 || waiting.fetched_from > bytes_fetched_) break;
    waiting.refused = waiting.refused || bytes_fetched_ < waiting.fetched_to;
  }
  consume(nullptr, refusal->unfetched);
}

bool Outbox::give_up() {
  has_given_up_ = true;
  if (unfinished_ && unfinished_->operation.request) requests_.push_back({unfinished_->operation.request, 0, 0});
  unfinished_ = {};
  batch_.reset();
  fetches_.clear();
  if (unsent_.borrowing > 0) return false;
  for (; !requests_.empty(); requests_.pop_front())
    agenda_.finished.push_back({requests_.front().request, false, true});
  return true;
}

// Null `data` skips the bytes.
void Outbox::consume(const std::byte* data, uint64_t bytes) {
  while (bytes > 0 && !fetches_.empty()) {
    Fetch& fetch = fetches_.front();
    const uint64_t step = std::min(bytes, fetch.bytes);
    if (!fetch.transfer) {
      if (data) copy_bytes(fetch.destination, data, step);
      fetch.destination += step;
    } else if (data) {
      fetch.transfer->result.write(data, step);
    } else {
      fetch.transfer->result.skip(step);
    }
    if (data) data += step;
    bytes -= step;
    bytes_fetched_ += step;
    fetch.bytes -= step;
    if (fetch.bytes == 0) fetches_.pop_front();
  }
}

}  // namespace farside
