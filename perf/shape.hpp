// Which of the target's doubles a row touches. The origin's side is always contiguous.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "ranks.hpp"

namespace bench {

// Blocks of equal length, in doubles and in the order of the origin's data.
struct Shape {
  int block_length;
  std::vector<int> block_starts;
  // Makes an uncommitted type that covers all blocks in one operation. Without it each block takes its own.
  std::function<MPI_Datatype()> make_type;

  std::size_t elements() const { return block_starts.size() * block_length; }
  std::size_t extent() const;
};

// A row-major matrix, and the size of a patch that starts at its second row and column.
struct Patch {
  int matrix_columns;
  int rows;
  int columns;

  MPI_Datatype make_subarray_type() const;
};

Shape contiguous(std::size_t bytes, int operations = 1);
Shape scattered_doubles(int operations);
Shape indexed_doubles(int count);
Shape column(int rows, int matrix_columns);
Shape subarray(Patch patch);

}  // namespace bench
