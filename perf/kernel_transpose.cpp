#include <algorithm>
#include <numeric>
#include <vector>

#include "epochs.hpp"
#include "kernels.hpp"
#include "result.hpp"
#include "shape.hpp"
#include "window.hpp"

namespace bench {

double time_transpose(const Options& options) {
  constexpr int kOrder = 312;
  const int rows = kOrder / rank_count();
  const int first_row = own_rank() * rows;

  // Each element holds its index in the whole matrix.
  std::vector<double> matrix(static_cast<std::size_t>(rows) * kOrder);
  std::iota(matrix.begin(), matrix.end(), first_row * kOrder);
  const Window window(options.window, matrix.size() * sizeof(double));
  window.visit_own<double>([&](double* transposed) { std::fill_n(transposed, matrix.size(), -1); });

  const CommittedType by_rows(strided_blocks(rows, rows, kOrder).make_type(MPI_DOUBLE));
  const CommittedType by_columns(transposed_block(rows, kOrder).make_type(MPI_DOUBLE));
  const auto send_blocks = [&] {
    for (int step = 0; step < rank_count(); ++step) {
      const int to = rank_after(step);
      MPI_Put(&matrix[static_cast<std::size_t>(to) * rows], 1, by_rows.handle(), to,
              window.start(to) + first_row * MPI_Aint{sizeof(double)}, 1, by_columns.handle(), window.handle());
    }
  };
  const Timing timing =
      time_epochs(window.handle(), Sync::fence, options.seconds_per_row, send_blocks, Traffic::all_to_all());

  bool right = true;
  window.visit_own<double>([&](const double* transposed) {
    for (int row = first_row; row < first_row + rows; ++row) {
      for (int column = 0; column < kOrder; ++column) right &= *transposed++ == column * kOrder + row;
    }
  });
  require_right_data(right);
  return timing.seconds_each;
}

}  // namespace bench
