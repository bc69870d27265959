// write_seeds DIRECTORY: the fuzzer's first inputs. They are well formed, and lie at the edges of the window.
#include <filesystem>
#include <fstream>

#include "input.hpp"
#include "tests/unit/builders.hpp"

namespace farside::test {
namespace {

using Input = std::vector<std::byte>;

constexpr uint64_t kWord = 0x0102030405060708;

Input operator+(Input first, const Input& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Input frame(const Input& body, uint8_t events = 0, FrameKind kind = FrameKind::request_with_receipt,
            uint8_t early_by = 0) {
  return concatenate(Step{static_cast<uint16_t>(body.size()), 0, 0, kind, early_by, 0, events}) + body;
}

Input on_state(Action action, uint32_t argument) { return concatenate(make_command(action, kStateAddress, argument)); }

// Each lies within the 32 bytes from `address`, and touches the first or the last of them.
void add_memory_commands(std::vector<Input>& inputs, uint64_t address) {
  for (const Action action : {Action::put, Action::get, Action::accumulate, Action::fetch_accumulate, Action::probe}) {
    const Input data = has_operands(action, usual_op(action)) ? concatenate(kWord, kWord) : Input();
    const auto repeated = [&](uint32_t length) { return make_command(action, address, length, Command::kRepeats); };
    inputs.push_back(frame(concatenate(make_command(action, address, 16)) + data));
    inputs.push_back(frame(concatenate(make_command(action, address + 16, 16)) + data));
    inputs.push_back(frame(concatenate(repeated(8), Repeat{2, 0, 24}) + data));
    inputs.push_back(frame(concatenate(repeated(16), Repeat{1, 2, 0}, Block{24, 8}, Block{0, 8}) + data));
  }
  inputs.push_back(frame(concatenate(make_command(Action::compare_swap, address + 24, 8), kWord, uint64_t{0})));
  for (const Action action : {Action::pull, Action::push}) {
    inputs.push_back(frame(concatenate(make_command(action, address, 32), kWord)));
  }
}

std::vector<Input> seeds() {
  std::vector<Input> inputs;
  const uint64_t start = kWindow.start.value();
  // Mutation is slow to find a check that is wrong by one byte, so some lie just outside.
  for (const uint64_t edge : {start, kWindow.end() - 32, kRegions[1].end() - 32}) {
    for (const uint64_t address : {edge - 1, edge, edge + 1}) add_memory_commands(inputs, address);
  }

  const uint64_t roomy = kRegions[2].start.value();
  const Input put = concatenate(make_command(Action::put, start, 8), kWord);
  const Input large_get = concatenate(make_command(Action::get, roomy, 36 * kKiB));
  const Input epoch = on_state(Action::lock, 1) + put + large_get + on_state(Action::unlock, 0);
  const Refusal refusal{Refusal::Reason::out_of_range, start, 8, 8};
  inputs.insert(
      inputs.end(),
      {frame(epoch), frame(put, Step::kToggleLock) + frame(epoch) + frame(put, Step::kToggleLock),
       frame(concatenate(make_command(Action::get, roomy, 64, Command::kRepeats), Repeat{300, 0, 128})),
       frame(concatenate(make_command(Action::put, start, 8, Command::kRepeats), Repeat{2, 0, 256}, kWord, kWord)),
       frame(on_state(Action::await_post, 1) + put + on_state(Action::complete, 1), Step::kPost),
       frame(concatenate(make_command(Action::fence_notice, 1, 1)) + on_state(Action::fence_round, 0) +
                 on_state(Action::fence_end, 0),
             Step::kLeaveFence),
       frame(put, 0, FrameKind::request, 1) + frame(put), frame(Input(48), 0, FrameKind::reply),
       frame(concatenate(refusal), 0, FrameKind::refusal) + frame(Input(40), 0, FrameKind::reply)});
  return inputs;
}

}  // namespace
}  // namespace farside::test

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::filesystem::path directory = argv[1];
  std::filesystem::create_directories(directory);
  int number = 0;
  for (const auto& input : farside::test::seeds()) {
    std::ofstream file(directory / std::to_string(number++), std::ios::binary);
    if (!file.write(reinterpret_cast<const char*>(input.data()), std::ssize(input))) return 1;
  }
  return 0;
}
