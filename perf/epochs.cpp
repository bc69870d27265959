#include "epochs.hpp"

#include <numeric>

namespace bench {

namespace {

MPI_Group group_of(const std::vector<int>& ranks) {
  if (ranks.empty()) return MPI_GROUP_NULL;
  MPI_Group world = MPI_GROUP_NULL;
  MPI_Group group = MPI_GROUP_NULL;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, static_cast<int>(ranks.size()), ranks.data(), &group);
  MPI_Group_free(&world);
  return group;
}

bool needs_long_epoch(Sync sync) {
  return sync == Sync::flush || sync == Sync::flush_all || sync == Sync::flush_local || sync == Sync::none;
}

}  // namespace

Traffic Traffic::one_way() { return is_origin() ? Traffic{{kTarget}, {}} : Traffic{{}, {kOrigin}}; }

Traffic Traffic::ring() { return {{rank_after(1)}, {rank_after(-1)}}; }

Traffic Traffic::both_neighbours() {
  if (rank_count() == 2) return ring();
  const std::vector<int> neighbours{rank_after(1), rank_after(-1)};
  return {neighbours, neighbours};
}

Traffic Traffic::all_to_all() {
  std::vector<int> ranks(rank_count());
  std::iota(ranks.begin(), ranks.end(), 0);
  return {ranks, ranks};
}

Epochs::Epochs(MPI_Win win, Sync sync, const Traffic& traffic)
    : win_(win),
      sync_(sync),
      target_(traffic.sends() ? traffic.targets.front() : MPI_PROC_NULL),
      all_send_(traffic.sends() && traffic.receives()),
      targets_(group_of(traffic.targets)),
      origins_(group_of(traffic.origins)),
      long_epoch_(win, traffic.sends() && needs_long_epoch(sync)) {
  if (sync_ == Sync::fence) MPI_Win_fence(MPI_MODE_NOPRECEDE, win_);
}

Epochs::~Epochs() {
  if (sync_ == Sync::fence) MPI_Win_fence(MPI_MODE_NOSUCCEED, win_);
  if (targets_ != MPI_GROUP_NULL) MPI_Group_free(&targets_);
  if (origins_ != MPI_GROUP_NULL) MPI_Group_free(&origins_);
}

void Epochs::end_batch() const {
  if (sync_ == Sync::flush_local) MPI_Win_flush(target_, win_);
  if (all_send_) MPI_Barrier(MPI_COMM_WORLD);
}

void Epochs::expose(std::int64_t epochs) const {
  if (sync_ != Sync::fence && sync_ != Sync::pscw) return;
  for (; epochs > 0; --epochs) {
    open(sync_);
    close(sync_);
  }
}

void Epochs::post_and_start() const {
  if (origins_ != MPI_GROUP_NULL) MPI_Win_post(origins_, 0, win_);
  if (targets_ != MPI_GROUP_NULL) MPI_Win_start(targets_, 0, win_);
}

void Epochs::complete_and_wait() const {
  if (targets_ != MPI_GROUP_NULL) MPI_Win_complete(win_);
  if (origins_ != MPI_GROUP_NULL) MPI_Win_wait(win_);
}

}  // namespace bench
