// The target's side of the message path, and so the CPU fallback: it runs one origin's commands in order.
// It trusts nothing in them. No call blocks: a command that has to wait is parked, with all that follow it.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "osc/message/exposure.hpp"
#include "osc/message/gate.hpp"

namespace farside {

// The addresses that an origin has for this rank's state and memory; see record_table.hpp.
struct KnownAs {
  RemoteAddress state;
  RemoteAddress memory;
};

class Executor final : public Parked {
 public:
  Executor(Link& link, Exposure& exposure, Pairing& pairing, KnownAs known_as);

  void on_request(const FrameHeader& header, Frame body);
  // Where the payload goes, if the commands are one put of it that would be carried out now.
  std::byte* place_for(const FrameHeader& header, Bytes commands, size_t payload) const;
  int resume() override;
  bool is_parked() const override { return !parked_.empty(); }
  bool needs_polling() const override { return attempt_.has_value(); }
  // After a command has failed halfway: runs no more.
  void stop() {
    is_stopped_ = true;
    parked_.clear();
  }
  const Unsent& unsent() const { return unsent_; }

 private:
  enum class Outcome { done, must_wait, malformed };
  struct ParkedFrame {
    StoredFrame frame;
    size_t done = 0;
  };

  bool has_left_fences(const FrameHeader& header) const {
    return reached(exposure_.state.fences.load(std::memory_order_acquire), header.fences);
  }
  uint64_t own_address(const Command& command) const {
    return command.address + exposure_.memory.start.value() - known_as_.memory.value();
  }
  bool is_doomed(const Command& command) const { return refused_last_ && (command.flags & Command::kContinues) != 0; }
  // Leaves `commands` at the first that has to wait, and then returns false.
  bool run(const FrameHeader& header, FrameReader& commands);
  Outcome run_on_memory(const Command& command, FrameReader& commands);
  Outcome run_on_state(const Command& command, uint32_t origin);
  void describe_region(uint64_t address);
  Outcome take_lock(uint32_t wish, uint32_t origin);
  void execute(const Command& command, const Shape& shape, Bounds bounds, const std::byte* data);
  Outcome run_on_device(const Command& command, const Shape& shape, const std::byte* data);
  void reply_with(std::byte* base, const Shape& shape);
  bool has_lent_memory();
  // Makes sure that there is a reply, with room for `bytes` more.
  Message& reply(size_t bytes);
  void send_reply();
  void refuse(const Refusal& refusal);

  Link& link_;
  Exposure& exposure_;
  Pairing& pairing_;
  KnownAs known_as_;
  Unsent unsent_;
  MessagePtr reply_;
  uint32_t finished_mark_ = 0;
  bool refused_last_ = false;
  bool is_stopped_ = false;
  std::optional<LockAttempt> attempt_;
  Hold held_ = Hold::none;
  std::deque<ParkedFrame> parked_;
  size_t parked_bytes_ = 0;
};

}  // namespace farside
