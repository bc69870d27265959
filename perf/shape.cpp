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

// Distinct, in no order, and the same on every rank and run.
std::vector<int> irregular(int count) {
  constexpr int kSparseness = 8;
  std::vector<int> starts = strided(0, count * kSparseness, 1);
  std::shuffle(starts.begin(), starts.end(), std::mt19937(count));
  starts.resize(count);
  return starts;
}

}  // namespace

std::size_t Shape::extent() const { return *std::max_element(block_starts.begin(), block_starts.end()) + block_length; }

MPI_Datatype Patch::make_subarray_type() const {
  const int sizes[] = {rows + 1, matrix_columns};
  const int subsizes[] = {rows, columns};
  const int starts[] = {1, 1};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_C, MPI_DOUBLE, &type);
  return type;
}

Shape contiguous(std::size_t bytes, int operations) {
  const auto length = static_cast<int>(bytes / sizeof(double));
  return {length, strided(0, operations, length), nullptr};
}

Shape scattered_doubles(int operations) { return {1, irregular(operations), nullptr}; }

Shape indexed_doubles(int count) {
  const std::vector<int> starts = irregular(count);
  return {1, starts, [=] {
            MPI_Datatype type = MPI_DATATYPE_NULL;
            MPI_Type_create_indexed_block(count, 1, starts.data(), MPI_DOUBLE, &type);
            return type;
          }};
}

Shape column(int rows, int matrix_columns) {
  return {1, strided(0, rows, matrix_columns), [=] {
            MPI_Datatype type = MPI_DATATYPE_NULL;
            MPI_Type_vector(rows, 1, matrix_columns, MPI_DOUBLE, &type);
            return type;
          }};
}

Shape subarray(Patch patch) {
  return {patch.columns, strided(patch.matrix_columns + 1, patch.rows, patch.matrix_columns),
          [=] { return patch.make_subarray_type(); }};
}

}  // namespace bench
