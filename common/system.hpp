// Small wrappers over Linux.
#pragma once

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <utility>

#include "common/error.hpp"

namespace farside {

// CLOCK_MONOTONIC, which the processes of one host share.
using Clock = std::chrono::steady_clock;

// Whether a wrapping counter has got to `goal`.
constexpr bool reached(uint32_t counter, uint32_t goal) { return static_cast<int32_t>(counter - goal) >= 0; }

inline uint64_t random_word() {
  uint64_t word = 0;
  if (getentropy(&word, sizeof word) != 0) fail_call(Fault::other, "get random bytes");
  return word;
}

class File {
 public:
  File() = default;
  // Takes the result of a call that returns a descriptor, and throws if it failed.
  File(int descriptor, const char* action) : descriptor_(descriptor) {
    if (descriptor < 0) fail_call(Fault::other, action);
  }
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  int descriptor() const { return descriptor_; }

 private:
  int descriptor_ = -1;
};

// A descriptor that is readable while any of those in it is.
class WakeSet : public File {
 public:
  WakeSet() : File(epoll_create1(EPOLL_CLOEXEC), "create an epoll descriptor") {}

  void add(int source) const {
    epoll_event readable{EPOLLIN, {}};
    if (epoll_ctl(descriptor(), EPOLL_CTL_ADD, source, &readable) != 0) fail_call(Fault::other, "watch a btl's events");
  }
};

// Threads that start while one of these lives take none of the application's signals.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace farside
