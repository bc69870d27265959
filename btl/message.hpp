// Frames on their way out, and the pool that they come from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "common/ledger.hpp"

namespace farside {

using Bytes = std::span<const std::byte>;

// A sender's messages that the btl has not finished with.
struct Unsent {
  uint32_t messages = 0;
  uint32_t borrowing = 0;  // Those that still read their payload.
};

class MessagePool;

// A head that the message owns, followed by a payload that it borrows.
class Message {
 public:
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;
  ~Message() = default;

  std::byte* append(size_t bytes) {
    if (bytes > capacity_ - size_) grow(size_ + bytes);
    size_ += bytes;
    return storage_.get() + size_ - bytes;
  }
  template <class T>
  void append_value(const T& value) {
    std::memcpy(append(sizeof value), &value, sizeof value);
  }
  // Nothing can be appended after this.
  void borrow(Bytes payload) {
    payload_ = payload;
    ++unsent_->borrowing;
  }
  // Copies the payload behind the head.
  void flatten();

  std::span<std::byte> head() const { return {storage_.get(), size_}; }
  Bytes payload() const { return payload_; }
  size_t size() const { return size_ + payload_.size(); }

 private:
  friend class MessagePool;
  friend struct RecycleMessage;

  explicit Message(MessagePool& pool) : pool_(pool) {}
  void grow(size_t needed);
  void return_payload();

  MessagePool& pool_;
  std::unique_ptr<std::byte[]> storage_;
  std::optional<ledger::Entry> entry_;
  size_t capacity_ = 0;
  size_t size_ = 0;
  Bytes payload_;
  Unsent* unsent_ = nullptr;
};

struct RecycleMessage {
  void operator()(Message* message) const;
};
using MessagePtr = std::unique_ptr<Message, RecycleMessage>;

class MessagePool {
 public:
  MessagePool();

  // `unsent` counts the message until it is destroyed, and must outlive it.
  MessagePtr take(Unsent& unsent);
  // Whether senders should wait for the btls to drain.
  bool is_overdrawn() const;

 private:
  friend class Message;
  friend struct RecycleMessage;

  std::vector<std::unique_ptr<Message>> spare_;
  size_t bytes_out_ = 0;
};

}  // namespace farside
