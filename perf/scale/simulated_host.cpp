#include "perf/scale/simulated_host.hpp"

#include <cstring>

#include "btl/shm/neighbour.hpp"
#include "osc/engine/ompi.hpp"
#include "osc/setup/route.hpp"

namespace farside::ompi {
namespace {

constexpr uint64_t kRanksPerHost = 100;

const SimulatedJob& job_of(void* handle) { return *static_cast<SimulatedJob*>(handle); }

// Sends go nowhere, and nothing arrives.
class Void final : public PointToPoint {
  Handle* send(int, Bytes) override { return reinterpret_cast<Handle*>(this); }
  Handle* receive_from_any(std::span<std::byte>) override { return nullptr; }
  std::optional<size_t> test(Handle* handle) override { return handle ? std::optional<size_t>(0) : std::nullopt; }
  void abandon(Handle*) override {}
};

}  // namespace

void progress() {}
void complete(Request*, std::optional<Fault>) {}
bool watch_unmaps(UnmapListener) { return false; }
uint64_t process_name() { return 0; }
int rank_on_node() { return 0; }
Accelerator* accelerator() { return nullptr; }

int Communicator::rank() const { return 0; }  // NOLINT(readability-convert-member-functions-to-static)
int Communicator::size() const { return job_of(handle_).ranks; }
int Communicator::least(int own) const { return std::min(own, size()); }
void Communicator::broadcast(void*, size_t, int) const {}
// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
std::unique_ptr<PointToPoint> Communicator::make_point_to_point() const { return std::make_unique<Void>(); }

// The size tells a window's record from a team's card, which begins with the ShmCard.
void Communicator::allgather(const void* own, void* all, size_t bytes_each) const {
  for (uint64_t rank = 0; rank < static_cast<uint64_t>(size()); ++rank) {
    void* entry = std::memcpy(static_cast<std::byte*>(all) + rank * bytes_each, own, bytes_each);
    if (rank > 0 && bytes_each > sizeof(ShmCard)) {
      static_cast<ShmCard*>(entry)->process += rank;
      static_cast<ShmCard*>(entry)->host += 1 + rank / kRanksPerHost;
    } else if (bytes_each == sizeof(Record) && job_of(handle_).sizes_differ) {
      static_cast<Record*>(entry)->memory.size += rank % 2;
    }
  }
}

}  // namespace farside::ompi
