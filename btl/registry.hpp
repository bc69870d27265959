// The btls between hosts. The values of osc_farside_btl, its help text and the choice among them derive from this
// table.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "btl/network.hpp"
#include "btl/tcp/tcp_btl.hpp"

namespace farside {

std::unique_ptr<NetworkBtl> open_ucx(const NetworkSetup& setup);
std::unique_ptr<NetworkBtl> open_verbs(const NetworkSetup& setup);
std::unique_ptr<NetworkBtl> open_ofi(const NetworkSetup& setup);

enum class BtlChoice : uint8_t { automatic, ucx, verbs, ofi, tcp, pml };

struct BtlRow {
  BtlChoice choice;
  std::string_view name;
  // Throws with the reason. Null for `pml`, which each team makes from its own communicator.
  std::unique_ptr<NetworkBtl> (*open)(const NetworkSetup&);
};

inline constexpr std::array kBtls{
    BtlRow{BtlChoice::automatic, "auto", nullptr}, BtlRow{BtlChoice::ucx, "ucx", open_ucx},
    BtlRow{BtlChoice::verbs, "verbs", open_verbs}, BtlRow{BtlChoice::ofi, "ofi", open_ofi},
    BtlRow{BtlChoice::tcp, "tcp", open_tcp},       BtlRow{BtlChoice::pml, "pml", nullptr},
};
constexpr size_t index_of(BtlChoice btl) { return static_cast<size_t>(btl); }
static_assert(std::ranges::all_of(kBtls, [](const BtlRow& row) { return &row == &kBtls[index_of(row.choice)]; }));

// A copy, so that code that only names the btls need not link them.
inline constexpr auto kBtlNames = [] {
  std::array<std::string_view, kBtls.size()> names;
  std::ranges::transform(kBtls, names.begin(), &BtlRow::name);
  return names;
}();
constexpr std::string_view name_of(BtlChoice btl) { return kBtlNames[index_of(btl)]; }

}  // namespace farside
