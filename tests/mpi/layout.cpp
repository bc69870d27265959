#include "layout.hpp"

#include <algorithm>
#include <utility>

namespace farside::test {
namespace {

Layout adopt(MPI_Datatype type) {
  MPI_Type_commit(&type);
  Layout layout;
  layout.handle = {new MPI_Datatype(type), [](MPI_Datatype* owned) {
                     MPI_Type_free(owned);
                     delete owned;
                   }};
  return layout;
}

// Extends the type map by `length` consecutive children.
void append(Layout& layout, MPI_Aint displacement, int length, const Layout& child) {
  layout.element_size = child.element_size;
  for (int i = 0; i < length; ++i, displacement += child.extent()) {
    const bool first = layout.offsets.empty();
    layout.lower = first ? displacement + child.lower : std::min(layout.lower, displacement + child.lower);
    layout.upper = first ? displacement + child.upper : std::max(layout.upper, displacement + child.upper);
    for (const MPI_Aint offset : child.offsets) layout.offsets.push_back(displacement + offset);
  }
}

Layout adopt_strided(MPI_Datatype type, int count, int length, MPI_Aint stride, const Layout& child) {
  Layout layout = adopt(type);
  for (int i = 0; i < count; ++i) append(layout, i * stride, length, child);
  return layout;
}

Layout adopt_blocks(MPI_Datatype type, const std::vector<Block>& blocks, MPI_Aint unit, const Layout& child) {
  Layout layout = adopt(type);
  for (const Block& block : blocks) append(layout, block.displacement * unit, block.length, child);
  return layout;
}

Layout with_bounds(Layout layout, MPI_Aint lower, MPI_Aint extent) {
  layout.lower = lower;
  layout.upper = lower + extent;
  return layout;
}

template <typename Value, typename Item, typename Field>
std::vector<Value> column(const std::vector<Item>& items, Field Item::*field) {
  std::vector<Value> values(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) values[i] = items[i].*field;
  return values;
}

template <typename Item>
int count_of(const std::vector<Item>& items) {
  return static_cast<int>(items.size());
}

}  // namespace

Layout predefined(MPI_Datatype type, int extent) {
  return {std::make_shared<MPI_Datatype>(type), extent, {0}, 0, extent};
}

Layout contiguous(int count, const Layout& child) {
  MPI_Datatype type;
  MPI_Type_contiguous(count, child, &type);
  return adopt_strided(type, 1, count, 0, child);
}

Layout vector(int count, int length, int stride, const Layout& child) {
  MPI_Datatype type;
  MPI_Type_vector(count, length, stride, child, &type);
  return adopt_strided(type, count, length, stride * child.extent(), child);
}

Layout hvector(int count, int length, MPI_Aint stride, const Layout& child) {
  MPI_Datatype type;
  MPI_Type_create_hvector(count, length, stride, child, &type);
  return adopt_strided(type, count, length, stride, child);
}

Layout indexed(const std::vector<Block>& blocks, const Layout& child) {
  MPI_Datatype type;
  MPI_Type_indexed(count_of(blocks), column<int>(blocks, &Block::length).data(),
                   column<int>(blocks, &Block::displacement).data(), child, &type);
  return adopt_blocks(type, blocks, child.extent(), child);
}

Layout hindexed(const std::vector<Block>& blocks, const Layout& child) {
  MPI_Datatype type;
  MPI_Type_create_hindexed(count_of(blocks), column<int>(blocks, &Block::length).data(),
                           column<MPI_Aint>(blocks, &Block::displacement).data(), child, &type);
  return adopt_blocks(type, blocks, 1, child);
}

Layout indexed_block(int length, const std::vector<int>& displacements, const Layout& child) {
  MPI_Datatype type;
  MPI_Type_create_indexed_block(count_of(displacements), length, displacements.data(), child, &type);
  Layout layout = adopt(type);
  for (const int displacement : displacements) append(layout, displacement * child.extent(), length, child);
  return layout;
}

Layout structure(const std::vector<Member>& members) {
  MPI_Datatype type;
  MPI_Type_create_struct(count_of(members), column<int>(members, &Member::length).data(),
                         column<MPI_Aint>(members, &Member::displacement).data(),
                         column<MPI_Datatype>(members, &Member::layout).data(), &type);
  Layout layout = adopt(type);
  for (const Member& member : members) append(layout, member.displacement, member.length, member.layout);
  return layout;
}

Layout subarray(const std::vector<Dimension>& dimensions, int order, const Layout& child) {
  MPI_Datatype type;
  MPI_Type_create_subarray(count_of(dimensions), column<int>(dimensions, &Dimension::size).data(),
                           column<int>(dimensions, &Dimension::subsize).data(),
                           column<int>(dimensions, &Dimension::start).data(), order, child, &type);
  std::vector<Dimension> fastest_first = dimensions;
  if (order == MPI_ORDER_C) std::reverse(fastest_first.begin(), fastest_first.end());
  Layout layout = child;
  for (const Dimension& dimension : fastest_first) {
    Layout outer;
    append(outer, dimension.start * layout.extent(), dimension.subsize, layout);
    layout = with_bounds(std::move(outer), 0, dimension.size * layout.extent());
  }
  layout.handle = adopt(type).handle;
  return layout;
}

Layout darray(int rows, int columns, const Layout& child) {
  const int sizes[] = {rows, columns};
  const int distributions[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
  const int arguments[] = {MPI_DISTRIBUTE_DFLT_DARG, 2};
  const int grid[] = {2, 2};
  MPI_Datatype type;
  MPI_Type_create_darray(4, 3, 2, sizes, distributions, arguments, grid, MPI_ORDER_C, child, &type);
  Layout layout = adopt(type);
  for (int row = (rows + 1) / 2; row < rows; ++row)
    for (int i = 0; i < columns; ++i)
      if (i / 2 % 2 == 1) append(layout, (row * columns + i) * child.extent(), 1, child);
  return with_bounds(std::move(layout), 0, rows * columns * child.extent());
}

Layout resized(MPI_Aint lower, MPI_Aint extent, const Layout& child) {
  MPI_Datatype type;
  MPI_Type_create_resized(child, lower, extent, &type);
  return with_bounds(adopt_strided(type, 1, 1, 0, child), lower, extent);
}

Layout duplicate(const Layout& child) {
  MPI_Datatype type;
  MPI_Type_dup(child, &type);
  return adopt_strided(type, 1, 1, 0, child);
}

Operand::Operand(Layout item, int items) : layout(std::move(item)), count(items) {
  Layout all;
  append(all, 0, count, layout);
  offsets = std::move(all.offsets);
  for (const MPI_Aint offset : offsets) anchor = std::max(anchor, -offset);
  for (MPI_Aint& offset : offsets) {
    offset += anchor;
    span = std::max(span, offset + layout.element_size);
  }
}

}  // namespace farside::test
