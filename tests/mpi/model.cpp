#include "model.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace farside::test {
namespace {

static_assert(std::endian::native == std::endian::little, "elements are the low bytes of a 64-bit word");

std::uint64_t load(const std::uint8_t* from, int size) {
  std::uint64_t value = 0;
  std::memcpy(&value, from, size);
  return value;
}

std::uint64_t combine(MPI_Op op, std::uint64_t old, std::uint64_t value) {
  if (op == MPI_REPLACE) return value;
  if (op == MPI_SUM) return old + value;
  if (op == MPI_PROD) return old * value;
  if (op == MPI_MAX) return std::max(old, value);
  if (op == MPI_MIN) return std::min(old, value);
  if (op == MPI_BAND) return old & value;
  if (op == MPI_BOR) return old | value;
  if (op == MPI_BXOR) return old ^ value;
  return old;
}

bool fetches(Call call) { return call != Call::put && call != Call::accumulate; }

std::string describe(const Access& access) {
  constexpr const char* names[] = {"put", "get", "accumulate", "get_accumulate", "fetch_and_op", "compare_and_swap"};
  return (testing::Message() << "\n  " << names[static_cast<int>(access.call)] << " by rank " << access.origin << ": "
                             << access.remote.offsets.size() << " elements of " << access.remote.layout.element_size
                             << " bytes in [" << access.offset << ", " << access.offset + access.remote.span
                             << ") of rank " << access.target)
      .GetString();
}

}  // namespace

Model::Model(const Window& window, std::uint64_t seed) : window_(window), next_seed_(seed << 24) {
  for (int rank = 0; rank < world.size; ++rank) memories_.push_back(noise(window.size(), next_seed_++));
  std::memcpy(window.data(), memories_[world.rank].data(), window.size());
  window.settle();
}

void Model::plan(Access access) {
  if (access.call == Call::get) access.op = MPI_NO_OP;
  if (access.call == Call::put || access.call == Call::compare_and_swap) access.op = MPI_REPLACE;
  if (access.target == world.rank && incoming_.size() < 4 * kib) incoming_ += describe(access);
  Step step{std::move(access), {}, {}, {}, {}};
  step.source = noise(step.access.source.span, next_seed_++);
  step.result = noise(step.access.result.span, next_seed_++);
  predict(step);
  if (step.access.origin == world.rank) own_steps_.push_back(std::move(step));
}

void Model::predict(Step& step) {
  const Access& access = step.access;
  const int size = access.remote.layout.element_size;
  std::uint8_t* memory = memories_[access.target].data() + access.offset;
  MPI_Op op = access.op;
  if (access.call == Call::compare_and_swap) {
    step.compare.assign(memory, memory + size);
    if (step.source[0] % 2 == 0) {  // Half of them miss, by one bit.
      step.compare[step.source[0] / 2 % size] ^= 1;
      op = MPI_NO_OP;
    }
  }
  step.expected_result = step.result;
  for (std::size_t i = 0; i < access.remote.offsets.size(); ++i) {
    std::uint8_t* element = memory + access.remote.offsets[i];
    if (fetches(access.call)) std::memcpy(&step.expected_result[access.result.offsets[i]], element, size);
    if (op == MPI_NO_OP) continue;
    const std::uint64_t value = combine(op, load(element, size), load(&step.source[access.source.offsets[i]], size));
    std::memcpy(element, &value, size);
  }
}

void Model::issue() {
  for (Step& step : own_steps_) issue(step);
}

void Model::issue_to(int target) {
  for (Step& step : own_steps_)
    if (step.access.target == target) issue(step);
}

void Model::issue(Step& step) {
  auto& [call, origin, target, offset, remote, source, result, op, with_request] = step.access;
  const MPI_Aint where = window_.at(target, offset + remote.anchor);
  const void* from = step.source.data() + source.anchor;
  void* into = step.result.data() + result.anchor;
  const auto either = [&step](auto plain, auto request_form, auto... arguments) {
    step.access.with_request ? request_form(arguments..., &step.request) : plain(arguments...);
  };
  MPI_Win win = window_;
  MPI_Datatype remote_type = remote.layout;
  switch (call) {
    case Call::put:
      either(MPI_Put, MPI_Rput, from, source.count, *source.layout.handle, target, where, remote.count, remote_type,
             win);
      break;
    case Call::get:
      either(MPI_Get, MPI_Rget, into, result.count, *result.layout.handle, target, where, remote.count, remote_type,
             win);
      break;
    case Call::accumulate:
      either(MPI_Accumulate, MPI_Raccumulate, from, source.count, *source.layout.handle, target, where, remote.count,
             remote_type, op, win);
      break;
    case Call::get_accumulate:
      either(MPI_Get_accumulate, MPI_Rget_accumulate, from, source.count, *source.layout.handle, into, result.count,
             *result.layout.handle, target, where, remote.count, remote_type, op, win);
      break;
    case Call::fetch_and_op:
      MPI_Fetch_and_op(from, into, remote_type, target, where, op, win);
      break;
    case Call::compare_and_swap:
      MPI_Compare_and_swap(from, step.compare.data(), into, remote_type, target, where, win);
      break;
  }
  remote.layout.handle = source.layout.handle = result.layout.handle = nullptr;
}

void Model::wait_for_requests() {
  for (Step& step : own_steps_) {
    if (step.request == MPI_REQUEST_NULL) continue;
    MPI_Wait(&step.request, MPI_STATUS_IGNORE);
    EXPECT_TRUE(same_bytes(step.result.data(), step.expected_result)) << "on completion of" << describe(step.access);
    std::fill(step.source.begin(), step.source.end(), 0);
  }
}

void Model::check() {
  for (const Step& step : own_steps_)
    EXPECT_TRUE(same_bytes(step.result.data(), step.expected_result)) << "in the result of" << describe(step.access);
  EXPECT_TRUE(same_bytes(window_.data(), memories_[world.rank])) << "in the window after" << incoming_;
  own_steps_.clear();
  incoming_.clear();
}

void Model::run_epoch() {
  window_.epoch([this] {
    issue();
    wait_for_requests();
  });
  check();
}

}  // namespace farside::test
