#include "btl/message.hpp"

#include <algorithm>
#include <bit>

#include "common/address.hpp"

namespace farside {
namespace {

constexpr size_t kMostSpare = 32;
constexpr size_t kMostBytesOut = 16 * kMiB;
constexpr size_t kSmallestStorage = 256;

}  // namespace

[[gnu::noinline]] void Message::grow(size_t needed) {
  const size_t capacity = std::bit_ceil(std::max(needed, kSmallestStorage));
  auto larger = std::make_unique_for_overwrite<std::byte[]>(capacity);
  std::copy_n(storage_.get(), size_, larger.get());
  storage_ = std::move(larger);
  entry_.emplace(ledger::Kind::pool, "frame", storage_.get(), capacity);
  pool_.bytes_out_ += capacity - capacity_;
  capacity_ = capacity;
}

void Message::flatten() {
  std::copy(payload_.begin(), payload_.end(), append(payload_.size()));
  return_payload();
}

void Message::return_payload() {
  if (!payload_.empty()) --unsent_->borrowing;
  payload_ = {};
}

void RecycleMessage::operator()(Message* message) const {
  std::unique_ptr<Message> owned(message);
  MessagePool& pool = message->pool_;
  message->return_payload();
  --message->unsent_->messages;
  message->size_ = 0;
  pool.bytes_out_ -= message->capacity_;
  if (pool.spare_.size() < kMostSpare) pool.spare_.push_back(std::move(owned));
}

MessagePool::MessagePool() { spare_.reserve(kMostSpare); }

MessagePtr MessagePool::take(Unsent& unsent) {
  if (spare_.empty()) spare_.emplace_back(new Message(*this));
  Message* message = spare_.back().release();
  spare_.pop_back();
  message->unsent_ = &unsent;
  ++unsent.messages;
  bytes_out_ += message->capacity_;
  return MessagePtr(message);
}

bool MessagePool::is_overdrawn() const { return bytes_out_ > kMostBytesOut; }

}  // namespace farside
