#include <algorithm>
#include <list>
#include <vector>

#include "epochs.hpp"
#include "kernels.hpp"
#include "result.hpp"
#include "shape.hpp"
#include "window.hpp"

namespace bench {

namespace {

// With a layer of ghost cells on every side.
constexpr std::array<int, 3> kGrid{29, 35, 43};
constexpr int kCells = kGrid[0] * kGrid[1] * kGrid[2];

Shape layer(int axis, int index) {
  Box box{kGrid, {kGrid[0] - 2, kGrid[1] - 2, kGrid[2] - 2}, {1, 1, 1}};
  box.sizes[axis] = 1;
  box.starts[axis] = index;
  return subarray(box);
}

// Along every axis the neighbours are those in the ring, so that even two ranks exchange faces of all three strides.
struct Face {
  Face(int axis, int direction)
      : to(rank_after(direction)),
        from(rank_after(-direction)),
        cells(layer(axis, direction > 0 ? kGrid[axis] - 2 : 1)),
        ghosts(layer(axis, direction > 0 ? 0 : kGrid[axis] - 1)) {}

  int to;
  int from;
  Shape cells;
  Shape ghosts;
  CommittedType cell_type{cells.make_type(MPI_DOUBLE)};
  CommittedType ghost_type{ghosts.make_type(MPI_DOUBLE)};
};

double first_value(int rank, std::size_t cell) { return static_cast<double>(rank * std::size_t{kCells} + cell); }

}  // namespace

double time_halo_exchange(const Options& options, Sync sync) {
  const Window window(options.window, kCells * sizeof(double));
  std::vector<double> expected(kCells);
  for (int cell = 0, rank = own_rank(); cell < kCells; ++cell) expected[cell] = first_value(rank, cell);
  window.visit_own<double>([&](double* grid) { std::copy(expected.begin(), expected.end(), grid); });
  std::list<Face> faces;
  for (const int axis : {0, 1, 2}) {
    for (const int direction : {-1, 1}) faces.emplace_back(axis, direction);
  }

  const auto send_faces = [&] {
    for (const Face& face : faces) {
      MPI_Put(window.base(), 1, face.cell_type.handle(), face.to, window.start(face.to), 1, face.ghost_type.handle(),
              window.handle());
    }
  };
  const Timing timing =
      time_epochs(window.handle(), sync, options.seconds_per_row, send_faces, Traffic::both_neighbours());

  for (const Face& face : faces) {
    for (std::size_t n = 0; n < face.ghosts.elements(); ++n) {
      expected[face.ghosts.position(n)] = first_value(face.from, face.cells.position(n));
    }
  }
  bool right = false;
  window.visit_own<double>([&](const double* grid) { right = std::equal(expected.begin(), expected.end(), grid); });
  require_right_data(right);
  return timing.seconds_each;
}

}  // namespace bench
