// The origin's side of the message path: it gathers commands into batches, and hands out what comes back.
// No call blocks. The caller waits for has_room() before it adds anything.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <optional>

#include "common/ref.hpp"
#include "osc/message/link.hpp"

namespace farside {

class Outbox {
 public:
  // `fences` counts the fences that this rank has left.
  Outbox(Link& link, const std::atomic<uint32_t>& fences);
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  ~Outbox();

  bool has_room() const { return !unfinished_ && flow_allows_more(); }

  // Then there is room too, since a batch begins only when there is, and is bounded.
  bool is_gathering() const { return batch_ && !unfinished_ && batch_->payload().empty(); }

  // Whether the target must see the whole range of an operation before it changes any of it.
  enum class Probe : bool { no, yes };
  // What does not fit the flow window follows as receipts come in.
  // Returns false if the operation's request is complete already.
  bool submit(const Operation& operation, RemoteAddress base, size_t granularity, Probe probe);
  void submit(const SmallOperation& operation, RemoteAddress address);
  // A pull or a push.
  void delegate(Action action, RemoteAddress target, const std::byte* origin, uint32_t bytes);
  void describe(RemoteAddress address, RegionKey& answer);
  // A command on the state region.
  void signal(Action action, uint32_t argument, uint64_t address);

  // Sends the batch, if there is one.
  void ship();
  // Sends the batch and asks for a receipt for all that was added. Returns the mark to wait for.
  uint64_t flush();
  // The same, with a round trip even if nothing was added.
  uint64_t ping();
  // The same, for just what must be answered before the origin's buffers are free.
  uint64_t flush_local();
  // From here on, only flush() makes the target answer.
  void stop_asking() { asks_for_receipts_ = false; }
  // Takes back the call's place on the agenda, and ships.
  void release_held();
  uint64_t token() const { return link_.token(); }

  // Lets go of the buffers that replies would fill. Returns whether the btl has let go of the others; only then do the
  // requests fail, so it is called until then.
  bool give_up();

  bool expects_answer() const { return !has_reached(asked_); }
  bool has_reached(uint64_t mark) const { return confirmed_ >= mark; }
  // Everything that was added has taken effect at the target.
  bool is_idle() const { return !unfinished_ && !batch_needs_effect_ && has_reached(effect_mark_); }
  bool is_in_transfer() const { return static_cast<bool>(unfinished_); }
  const Unsent& unsent() const { return unsent_; }
  bool has_failed_delegation() const { return has_failed_delegation_; }
  std::optional<Refusal> take_refusal() { return std::exchange(refusal_, {}); }

  void on_reply(const FrameHeader& header, Frame body);
  void on_refusal(Frame body);
  // Where the next fetched bytes go, if that is one run.
  std::byte* place_for(uint64_t bytes) const;

 private:
  struct Transfer;
  struct Fetch {
    uint64_t bytes;
    std::byte* destination;
    Ref<Transfer> transfer;  // If set, the data goes to its result stream instead.
  };
  struct Waiting {
    Request* request;
    uint64_t fetched_from;
    uint64_t fetched_to;
    std::optional<uint64_t> mark{};  // Known once its batch has left.
    bool refused = false;
  };

  bool flow_allows_more() const { return issued_ - confirmed_ < kFlowWindow && !agenda_.pool.is_overdrawn(); }
  void make_room(Action action, size_t bytes);
  void begin_batch();
  void add_command(Command command, RemoteAddress base, const Shape& shape, uint64_t data_to_follow);
  void add_small(const SmallOperation& operation, RemoteAddress address);
  bool fits_one_command(const Operation& operation, const Shape& shape, size_t granularity) const;
  // Borrows the data, if that is worth it.
  void add_with_data(const Command& command, RemoteAddress base, const Shape& shape, Bytes data);
  void add_piece(Transfer& transfer);
  void expect(uint64_t bytes, std::byte* destination, Transfer* transfer);
  void await_receipt(Request* request, uint64_t fetched_from);
  void continue_transfer();
  void ship_if_full();
  bool ends_a_pause();
  void consume(const std::byte* data, uint64_t bytes);

  Link& link_;
  Agenda& agenda_;
  const std::atomic<uint32_t>& fences_;
  Unsent unsent_;

  MessagePtr batch_;
  FrameLimits limits_{};  // The endpoint's, when the batch began.
  uint32_t batch_fetches_ = 0;
  bool batch_needs_effect_ = false;
  bool batch_needs_receipt_ = false;
  bool batch_is_in_burst_ = false;
  Clock::time_point burst_until_;
  bool on_agenda_ = false;
  bool asks_for_receipts_ = true;
  bool has_given_up_ = false;

  // Marks count the bytes of requests and of what they fetch. Frames carry only the low bits, which the flow window
  // keeps unambiguous.
  uint64_t issued_ = 0;
  uint64_t asked_ = 0;
  uint64_t confirmed_ = 0;
  uint64_t effect_mark_ = 0;
  uint64_t fetch_mark_ = 0;

  Ref<Transfer> unfinished_;
  std::deque<Fetch> fetches_;
  uint64_t bytes_expected_ = 0;
  uint64_t bytes_fetched_ = 0;
  std::deque<Waiting> requests_;
  std::optional<Refusal> refusal_;
  bool has_failed_delegation_ = false;
};

}  // namespace farside
