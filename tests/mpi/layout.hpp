#pragma once

#include <mpi.h>

#include <memory>
#include <vector>

namespace farside::test {

// A committed datatype over one predefined type, with its type map written out from the standard's definitions and
// never asked of MPI. Copies share the handle, and the last one frees it.
struct Layout {
  std::shared_ptr<const MPI_Datatype> handle;
  int element_size = 0;
  std::vector<MPI_Aint> offsets;  // Of each element, in bytes and in type map order.
  MPI_Aint lower = 0;
  MPI_Aint upper = 0;

  operator MPI_Datatype() const { return *handle; }
  MPI_Aint extent() const { return upper - lower; }
};

struct Block {
  int length;
  int displacement;
};

struct Member {
  int length;
  MPI_Aint displacement;
  Layout layout;
};

struct Dimension {
  int size, subsize, start;
};

// Each mirrors the MPI constructor of that name. Byte displacements must keep the elements aligned, as the model has
// no alignment padding.
Layout predefined(MPI_Datatype type, int extent);
Layout contiguous(int count, const Layout& child);
Layout vector(int count, int length, int stride, const Layout& child);
Layout hvector(int count, int length, MPI_Aint stride, const Layout& child);
Layout indexed(const std::vector<Block>& blocks, const Layout& child);
Layout hindexed(const std::vector<Block>& blocks, const Layout& child);
Layout indexed_block(int length, const std::vector<int>& displacements, const Layout& child);
Layout structure(const std::vector<Member>& members);
Layout subarray(const std::vector<Dimension>& dimensions, int order, const Layout& child);
// The share of process (1, 1) in a 2 x 2 grid, with rows dealt out in blocks and columns in cycles of two.
Layout darray(int rows, int columns, const Layout& child);
Layout resized(MPI_Aint lower, MPI_Aint extent, const Layout& child);
Layout duplicate(const Layout& child);

// `count` items of a layout, placed in a buffer that starts no later than their first byte.
struct Operand {
  Operand() = default;
  Operand(Layout item, int items = 1);

  Layout layout;
  int count = 0;
  std::vector<MPI_Aint> offsets;  // Of each element, from the start of the buffer.
  MPI_Aint anchor = 0;            // The offset in the buffer of the address that MPI is given.
  MPI_Aint span = 0;              // The size of the buffer.
};

}  // namespace farside::test
