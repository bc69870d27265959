#include "shape.hpp"

#include <algorithm>
#include <random>

namespace bench {

namespace {

std::vector<int> strided(int first, int count, int stride) {
  std::vector<int> starts(count);
  for (int i = 0; i < count; ++i) starts[i] = first + i * stride;
  return starts;
}

// `inner`, shifted by each of `outer` in turn.
std::vector<int> nested(const std::vector<int>& outer, const std::vector<int>& inner) {
  std::vector<int> starts;
  for (const int shift : outer) {
    for (const int start : inner) starts.push_back(shift + start);
  }
  return starts;
}

// The same on every rank and run.
std::vector<int> shuffled(std::vector<int> starts, int seed) {
  std::shuffle(starts.begin(), starts.end(), std::mt19937(seed));
  return starts;
}

// Of blocks that do not overlap, in no order.
std::vector<int> irregular(int count, int length) {
  constexpr int kSparseness = 8;
  std::vector<int> starts = shuffled(strided(0, count * kSparseness, length), count);
  starts.resize(count);
  return starts;
}

MPI_Aint bytes_of(MPI_Datatype element) {
  int bytes = 0;
  MPI_Type_size(element, &bytes);
  return bytes;
}

// Frees `item`.
MPI_Datatype repeat_type(MPI_Datatype item, int count, MPI_Aint stride_bytes) {
  MPI_Datatype resized = MPI_DATATYPE_NULL;
  MPI_Datatype all = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(item, 0, stride_bytes, &resized);
  MPI_Type_contiguous(count, resized, &all);
  MPI_Type_free(&resized);
  MPI_Type_free(&item);
  return all;
}

template <int kFields>
MPI_Datatype struct_type(const int (&lengths)[kFields], const MPI_Aint (&offsets)[kFields],
                         const MPI_Datatype (&types)[kFields]) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_struct(kFields, lengths, offsets, types, &type);
  return type;
}

}  // namespace

std::size_t Shape::extent() const { return *std::max_element(block_starts.begin(), block_starts.end()) + block_length; }

Shape adjacent_blocks(int length, int operations) { return {length, strided(0, operations, length)}; }

Shape shuffled_blocks(int length, int operations, int stride) {
  return {length, shuffled(strided(0, operations, stride), operations)};
}

Shape contiguous(std::size_t bytes_of_doubles, int operations) {
  return adjacent_blocks(static_cast<int>(bytes_of_doubles / sizeof(double)), operations);
}

Shape scattered_doubles(int operations) { return {1, irregular(operations, 1)}; }

Shape indexed(int blocks, int length) {
  const std::vector<int> starts = irregular(blocks, length);
  return {length, starts, [=](MPI_Datatype element) {
            MPI_Datatype type = MPI_DATATYPE_NULL;
            MPI_Type_create_indexed_block(blocks, length, starts.data(), element, &type);
            return type;
          }};
}

Shape strided_blocks(int blocks, int length, int stride) {
  return {length, strided(0, blocks, stride), [=](MPI_Datatype element) {
            MPI_Datatype type = MPI_DATATYPE_NULL;
            MPI_Type_vector(blocks, length, stride, element, &type);
            return type;
          }};
}

Shape column(int rows, int matrix_columns) { return strided_blocks(rows, 1, matrix_columns); }

Shape subarray(Patch patch) {
  return {patch.columns, strided(patch.matrix_columns + 1, patch.rows, patch.matrix_columns),
          [=](MPI_Datatype element) {
            const int sizes[] = {patch.rows + 1, patch.matrix_columns};
            const int subsizes[] = {patch.rows, patch.columns};
            const int starts[] = {1, 1};
            MPI_Datatype type = MPI_DATATYPE_NULL;
            MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_C, element, &type);
            return type;
          }};
}

Shape subarray(Box box) {
  const int row = box.array[2];
  const int plane = box.array[1] * row;
  const std::vector<int> planes = strided(box.starts[0] * plane, box.sizes[0], plane);
  const std::vector<int> rows = strided(box.starts[1] * row + box.starts[2], box.sizes[1], row);
  return {box.sizes[2], nested(planes, rows), [=](MPI_Datatype element) {
            MPI_Datatype type = MPI_DATATYPE_NULL;
            MPI_Type_create_subarray(3, box.array.data(), box.sizes.data(), box.starts.data(), MPI_ORDER_C, element,
                                     &type);
            return type;
          }};
}

Shape record_fields(int records) {
  constexpr int kRecord = 7;
  return {1, nested(strided(0, records, kRecord), {0, 1, 2, 5}), [=](MPI_Datatype element) {
            const MPI_Aint bytes = bytes_of(element);
            return repeat_type(struct_type({3, 1}, {0, 5 * bytes}, {element, element}), records, kRecord * bytes);
          }};
}

Shape mixed_structs(int structs) {
  constexpr int kStructBytes = 24;
  std::vector<int> field_bytes = strided(0, 15, 1);
  field_bytes.insert(field_bytes.end(), {16, 17});
  return {
      1, nested(strided(0, structs, kStructBytes), field_bytes), [=](MPI_Datatype) {
        MPI_Datatype one = struct_type({1, 1, 3, 1}, {0, 8, 12, 16}, {MPI_DOUBLE, MPI_INT32_T, MPI_CHAR, MPI_INT16_T});
        return repeat_type(one, structs, kStructBytes);
      }};
}

Shape transposed_block(int size, int matrix_columns) {
  const Shape first_column = column(size, matrix_columns);
  return {1, nested(strided(0, size, 1), first_column.block_starts),
          [=](MPI_Datatype element) { return repeat_type(first_column.make_type(element), size, bytes_of(element)); }};
}

}  // namespace bench
