// What the two directions between one pair of ranks in one window share.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <vector>

#include "btl/btl.hpp"
#include "osc/message/operation.hpp"
#include "osc/message/thresholds.hpp"
#include "osc/message/wire.hpp"

namespace farside {

class Outbox;
class Parked;

// The process's unfinished business, which any poll works on.
struct Agenda {
  struct Finished {
    Request* request;
    bool refused;
    bool lost = false;  // The window has lost a rank.
  };

  // Whether the application is busy with operations, and polls Open MPI in between, as ARMCI does after each.
  bool is_issuing() const { return ompi_polls_since_command < 8 && !holds_request; }

  MessagePool pool;
  uint64_t ompi_polls_since_command = 0;
  bool holds_request = false;
  Unsent aside;                  // Pings and pongs, which may outlive their window.
  std::vector<Outbox*> holding;  // They hold a batch back.
  std::vector<Parked*> parked;
  std::deque<Finished> finished;  // Only an application thread may tell Open MPI.
};

// Work of a window that has to wait, and that each poll retries.
class Parked {
 public:
  Parked(Agenda& agenda, uint64_t token) : agenda_(agenda), token_(token) {}
  Parked(const Parked&) = delete;
  Parked& operator=(const Parked&) = delete;

  uint64_t token() const { return token_; }
  // Returns the number of things finished.
  virtual int resume() = 0;
  virtual bool is_parked() const = 0;
  // Whether what it waits for can come about without a frame or a call of this process.
  virtual bool needs_polling() const = 0;
  // For the agenda's owner. Returns whether it should be taken off.
  bool leaves_agenda() { return !(is_on_agenda_ = is_parked()); }

 protected:
  ~Parked() {
    if (is_on_agenda_) std::erase(agenda_.parked, this);
  }
  Agenda& agenda() const { return agenda_; }
  void park() {
    if (!is_on_agenda_) agenda_.parked.push_back(this);
    is_on_agenda_ = true;
  }

 private:
  Agenda& agenda_;
  uint64_t token_;
  bool is_on_agenda_ = false;
};

class Link {
 public:
  Link(Agenda& agenda, Endpoint& endpoint, uint64_t token, uint32_t own_rank)
      : agenda_(agenda), endpoint_(endpoint), token_(token), own_rank_(own_rank) {}

  Agenda& agenda() const { return agenda_; }
  uint64_t token() const { return token_; }
  Endpoint& endpoint() const { return endpoint_; }
  // The most data that fits a frame beside its commands.
  size_t longest_data() const { return endpoint_.limits().largest - Endpoint::kLongestBorrowingHead; }
  // Borrowed data ends its frame, so shorter data is copied to share one.
  bool is_worth_borrowing(uint64_t bytes) const {
    return bytes >= std::max<uint64_t>(kBorrowFrom, endpoint_.limits().batch);
  }

  MessagePtr begin_frame(Unsent& unsent) const {
    MessagePtr message = agenda_.pool.take(unsent);
    message->append(sizeof(FrameHeader));
    return message;
  }

  void send(MessagePtr message, FrameKind kind, uint32_t mark, uint32_t fences = 0) {
    post(std::move(message), {token_, own_rank_, fences, mark, sequence_++ & kSequenceMask, kind});
  }

  template <class Note>
  void send_unordered(FrameKind kind, const Note& note, Unsent& unsent) {
    MessagePtr message = begin_frame(unsent);
    message->append_value(note);
    post(std::move(message), {token_, own_rank_, 0, 0, 0, kind});
  }

 private:
  void post(MessagePtr message, const FrameHeader& header) {
    std::memcpy(message->head().data(), &header, sizeof header);
    endpoint_.send(std::move(message));
  }

  Agenda& agenda_;
  Endpoint& endpoint_;
  uint64_t token_;
  uint32_t own_rank_;
  uint32_t sequence_ = 0;
};

// A frame kept past its delivery.
struct StoredFrame {
  StoredFrame(const FrameHeader& frame_header, Frame frame) : header(frame_header) {
    bytes.reserve(frame.head.size() + frame.tail.size());
    bytes.insert(bytes.end(), frame.head.begin(), frame.head.end());
    bytes.insert(bytes.end(), frame.tail.begin(), frame.tail.end());
  }

  Frame body() const { return {bytes, {}}; }

  FrameHeader header;
  std::vector<std::byte> bytes;
};

}  // namespace farside
