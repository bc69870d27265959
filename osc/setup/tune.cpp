#include "osc/setup/tune.hpp"

#include <algorithm>

#include "osc/engine/settings.hpp"
#include "osc/message/wire.hpp"

namespace farside {

Thresholds tuned(std::string_view list) {
  constexpr std::array<std::string_view, 10> kNames{
      "shm.long_block",    "shm.long_block_if_away", "shm.few_blocks", "shm.few_calls",     "rdma.long_block",
      "rdma.long_dynamic", "rdma.few_calls",         "messages.part",  "messages.long_put", "messages.pause_us"};
  Thresholds to;
  const std::array values{&to.shm.long_block,    &to.shm.long_block_if_away, &to.shm.few_blocks, &to.shm.few_calls,
                          &to.rdma.long_block,   &to.rdma.long_dynamic,      &to.rdma.few_calls, &to.messages.part,
                          &to.messages.long_put, &to.messages.pause_us};
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(','));
    const std::string_view name = item.substr(0, item.find('='));
    const size_t index = parse_choice("a name in osc_farside_tune", name, kNames);
    *values[index] = parse_number(name, item.substr(std::min(name.size() + 1, item.size())));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
  }
  if (to.messages.part < kBorrowFrom) fail(Fault::argument, "messages.part must be at least ", kBorrowFrom);
  return to;
}

}  // namespace farside
