#include "flush_check.hpp"

#include <chrono>
#include <thread>

#include "connection.hpp"
#include "epochs.hpp"
#include "result.hpp"
#include "window.hpp"

namespace bench {

// The target makes no MPI call, and the origin tells it over a socket that the flush has returned.
void require_flush_to_reach_target(WindowKind kind, std::size_t bytes) {
  using namespace std::chrono_literals;
  const Window window(kind, bytes);
  int* model = nullptr;
  int has_model = 0;
  MPI_Win_get_attr(window.handle(), MPI_WIN_MODEL, static_cast<void*>(&model), &has_model);
  if (!on_all_ranks(has_model != 0 && *model == MPI_WIN_UNIFIED)) return;

  const Connection connection(Connection::Route::network);
  const auto count = static_cast<int>(bytes);
  bool right = true;
  // The first round may still have to connect or lock.
  const LockAllEpoch epoch(window.handle());
  for (char round = 1; round <= 2; ++round) {
    const std::vector<char> data(bytes, round);
    MPI_Barrier(MPI_COMM_WORLD);
    if (is_origin()) {
      std::this_thread::sleep_for(1ms);
      MPI_Put(data.data(), count, MPI_CHAR, kTarget, window.start(), count, MPI_CHAR, window.handle());
      MPI_Win_flush(kTarget, window.handle());
      connection.send(&round, 1);
    } else {
      std::this_thread::sleep_for(4ms);
      if (connection.has_data()) right = right && static_cast<const volatile char*>(window.base())[bytes - 1] == round;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    char told = 0;
    if (!is_origin()) connection.receive(&told, 1);
  }
  require_right_data(right);
}

}  // namespace bench
