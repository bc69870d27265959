#pragma once

#include <cstddef>
#include <cstdint>

#include "buffer.hpp"
#include "transfer.hpp"
#include "window.hpp"

namespace bench {

// The window and local buffers of a transfer, filled with known values. Making and checking it are collective.
class CheckedMemory {
 public:
  CheckedMemory(WindowKind kind, const Transfer& transfer);

  const Window& window() const { return window_; }
  const Traffic& traffic() const { return traffic_; }

  // What operations send, and where they leave what they fetch. Either is empty if the operation has no use for it.
  std::byte* source() const { return source_.get() + transfer_.origin_shift; }
  std::byte* result() const { return result_.get() + transfer_.origin_shift; }

  // Throws NoResult unless all memory, gaps included, holds what so many iterations leave.
  void check(std::int64_t iterations) const;

 private:
  template <class Value>
  void fill() const;
  template <class Value>
  bool is_right(std::int64_t iterations) const;
  template <class Visitor>
  void for_each_element(std::int64_t iterations, Visitor visit) const;

  const Transfer& transfer_;
  Traffic traffic_;
  std::size_t source_elements_;
  std::size_t result_elements_;
  std::size_t target_elements_;
  Window window_;
  Buffer<std::byte> source_;
  Buffer<std::byte> result_;
};

}  // namespace bench
