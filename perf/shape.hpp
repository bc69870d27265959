// Which elements of a buffer a row touches.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <vector>

#include "ranks.hpp"

namespace bench {

// Blocks of equal length, in elements and in the order of their data.
struct Shape {
  int block_length = 0;
  std::vector<int> block_starts{};
  // Makes an uncommitted type that covers all blocks in one operation. Without it each block takes its own.
  std::function<MPI_Datatype(MPI_Datatype element)> make_type{};

  std::size_t elements() const { return block_starts.size() * block_length; }
  std::size_t extent() const;
  // Where the nth element of the data lies.
  std::size_t position(std::size_t n) const { return block_starts[n / block_length] + n % block_length; }
};

// The datatype of a shape, for as long as this lives.
class CommittedType {
 public:
  explicit CommittedType(MPI_Datatype uncommitted) : type_(uncommitted) { MPI_Type_commit(&type_); }
  ~CommittedType() { MPI_Type_free(&type_); }
  CommittedType(const CommittedType&) = delete;
  CommittedType& operator=(const CommittedType&) = delete;

  MPI_Datatype handle() const { return type_; }

 private:
  MPI_Datatype type_;
};

// A row-major matrix, and the size of a patch that starts at its second row and column.
struct Patch {
  int matrix_columns;
  int rows;
  int columns;
};

// A part of a row-major array of three dimensions.
struct Box {
  std::array<int, 3> array;
  std::array<int, 3> sizes;
  std::array<int, 3> starts;
};

// An operation for each block.
Shape adjacent_blocks(int length, int operations = 1);
Shape shuffled_blocks(int length, int operations, int stride);
Shape contiguous(std::size_t bytes_of_doubles, int operations = 1);
Shape scattered_doubles(int operations);

// One operation through a derived type.
Shape indexed(int blocks, int length = 1);
Shape strided_blocks(int blocks, int length, int stride);
Shape column(int rows, int matrix_columns);
Shape subarray(Patch patch);
Shape subarray(Box box);
// The first three and the sixth element of records of seven.
Shape record_fields(int records);
// Of bytes: an array of structs of a double, an int, three chars and a short, with their padding.
Shape mixed_structs(int structs);
// A square block of a matrix, column by column.
Shape transposed_block(int size, int matrix_columns);

}  // namespace bench
