// farside-rings [RANKS]: processes on btl/shm, without MPI, all sending to all. Prints the shared memory that this has
// taken, and the time of a poll that finds nothing.
#include <sys/wait.h>

#include <cstdio>
#include <numeric>

#include "btl/shm/shm_btl.hpp"
#include "perf/memory/backed_bytes.hpp"

using namespace farside;

namespace {

constexpr int kMostRanks = 512;
constexpr int kFramesToEach = 32;
constexpr size_t kFrameBytes = 16 * kKiB;

struct Board {
  pthread_barrier_t barrier;
  std::array<ShmCard, kMostRanks> cards;
  std::array<size_t, kMostRanks> shared_bytes;
  double poll_nanoseconds;
};

struct Counter final : Receiver {
  void receive(Frame) noexcept override { ++frames; }
  int frames = 0;
};

void run_rank(Board& board, int rank, int ranks) {
  Counter received;
  Unsent unsent;
  MessagePool pool;
  ShmBtl btl(received, false);
  const auto card_at = [&](int distance) { return board.cards[static_cast<size_t>((rank + distance) % ranks)]; };
  const auto poll_until = [&](auto is_done) {
    while (!is_done()) {
      if (btl.poll() == 0) sched_yield();
    }
  };
  board.cards[static_cast<size_t>(rank)] = btl.card();
  pthread_barrier_wait(&board.barrier);
  for (int distance = 1; distance < ranks; ++distance) {
    while (!btl.introduce_to(card_at(distance))) btl.take_introductions();
    pthread_barrier_wait(&board.barrier);
    btl.take_introductions();
  }

  const std::vector<std::byte> payload(kFrameBytes);
  for (int distance = 1; distance < ranks; ++distance) {
    for (int frame = 0; frame < kFramesToEach; ++frame) {
      MessagePtr message = pool.take(unsent);
      message->append_value(rank);
      message->borrow(payload);
      btl.endpoint(card_at(distance))->send(std::move(message));
    }
  }
  poll_until([&] { return unsent.messages == 0 && received.frames == (ranks - 1) * kFramesToEach; });
  board.shared_bytes[static_cast<size_t>(rank)] = backed_bytes();
  pthread_barrier_wait(&board.barrier);

  if (rank == 0) {
    constexpr int kPolls = 1'000'000;
    for (const auto later : {0, 1}) btl.keep_time(Clock::now() + std::chrono::seconds(later));
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < kPolls; ++i) btl.poll();
    board.poll_nanoseconds = std::chrono::duration<double, std::nano>(Clock::now() - start).count() / kPolls;
  }
  pthread_barrier_wait(&board.barrier);
}

}  // namespace

int main(int argc, char** argv) {
  const int ranks = argc > 1 ? std::atoi(argv[1]) : 128;
  if (ranks < 2 || ranks > kMostRanks) return std::fprintf(stderr, "give 2 to %d ranks\n", kMostRanks), 2;
  void* memory = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return std::perror("mmap"), 1;
  Board& board = *static_cast<Board*>(memory);
  pthread_barrierattr_t between_processes;
  pthread_barrierattr_init(&between_processes);
  pthread_barrierattr_setpshared(&between_processes, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&board.barrier, &between_processes, static_cast<unsigned>(ranks));

  for (int rank = 0; rank < ranks; ++rank) {
    if (fork() != 0) continue;
    alarm(120);  // If another has failed.
    const std::optional<Error> error = attempt([&] { run_rank(board, rank, ranks); });
    if (error) std::fprintf(stderr, "rank %d: %s\n", rank, error->what());
    _exit(error ? 1 : 0);
  }
  int succeeded = 0;
  for (int status = 0; wait(&status) > 0;) succeeded += status == 0 ? 1 : 0;
  if (succeeded < ranks) return 1;
  const size_t bytes = std::accumulate(board.shared_bytes.begin(), board.shared_bytes.end(), size_t{0});
  std::printf("%d ranks: %zu KiB of shared memory each, %zu MiB in all; an idle poll takes %.1f ns\n", ranks,
              bytes / static_cast<size_t>(ranks) / kKiB, bytes / kMiB, board.poll_nanoseconds);
}
