// What a row that moves or combines data does.
#pragma once

#include <cstdint>
#include <optional>

#include "epochs.hpp"
#include "options.hpp"
#include "shape.hpp"

namespace bench {

enum class Element { uint8, uint16, uint32, float32, float64 };

// What an iteration issues.
enum class Schedule {
  all_blocks,
  next_block,        // one, taking the blocks in turn
  block_per_thread,  // in each of two threads, with its own flush
  new_type,          // all, through a type that is made, committed and freed each time, as ARMCI-MPI does
};

struct Transfer {
  Operation operation = Operation::put;
  Shape target{};
  // Contiguous by default. Needs a derived type on both sides.
  std::optional<Shape> origin{};
  Element element = Element::float64;
  // Bytes by which the buffers are shifted from their aligned starts.
  int origin_shift = 0;
  int target_shift = 0;
  Sync sync = Sync::flush;
  Schedule schedule = Schedule::all_blocks;
  Traffic (*traffic)() = Traffic::one_way;
};

// Calls `visit` with a value of the element's C++ type and its MPI type.
template <class Visitor>
auto visit_element(Element element, Visitor visit) {
  if (element == Element::uint8) return visit(std::uint8_t{}, MPI_UINT8_T);
  if (element == Element::uint16) return visit(std::uint16_t{}, MPI_UINT16_T);
  if (element == Element::uint32) return visit(std::uint32_t{}, MPI_UINT32_T);
  if (element == Element::float32) return visit(float{}, MPI_FLOAT);
  return visit(double{}, MPI_DOUBLE);
}

inline int bytes_of(Element element) {
  return visit_element(element, [](auto value, MPI_Datatype) { return static_cast<int>(sizeof value); });
}

inline MPI_Datatype type_of(Element element) {
  return visit_element(element, [](auto, MPI_Datatype type) { return type; });
}

}  // namespace bench
