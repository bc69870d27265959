// The one handle type for counted objects. Nothing else changes a count, so every traced get has its put.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "common/ledger.hpp"

namespace farside {

class Counted {
 public:
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  virtual ~Counted() = default;

  bool has_one_owner() const { return references_.load(std::memory_order_acquire) == 1; }

 protected:
  explicit Counted(const char* name) : name_(name) {}

 private:
  template <class T>
  friend class Ref;

  void get() const {
    const uint32_t count = references_.fetch_add(1, std::memory_order_relaxed) + 1;
    if (trace::enabled(trace::Topic::refs)) ledger::log_reference(name_, this, true, count);
  }
  void put() const {
    const char* name = name_;  // Another thread may delete this as soon as the count is down.
    const uint32_t count = references_.fetch_sub(1, std::memory_order_acq_rel) - 1;
    if (trace::enabled(trace::Topic::refs)) ledger::log_reference(name, this, false, count);
    if (count == 0) delete this;
  }

  const char* name_;
  mutable std::atomic<uint32_t> references_{0};
};

template <class T>
class Ref {
 public:
  Ref() = default;
  explicit Ref(T* object) : object_(object) {
    if (object_) object_->Counted::get();
  }
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_) object_->Counted::put();
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  T* object_ = nullptr;
};

template <class T, class... Arguments>
Ref<T> make_ref(Arguments&&... arguments) {
  return Ref<T>(new T(std::forward<Arguments>(arguments)...));
}

}  // namespace farside
