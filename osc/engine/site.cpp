#include "osc/engine/site.hpp"

#include <dirent.h>

#include <algorithm>
#include <climits>
#include <fstream>

namespace farside {
namespace {

// None if the directory is missing. std::filesystem would end the process for lack of memory.
std::vector<std::string> entries_of(const std::string& directory) {
  std::vector<std::string> names;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(opendir(directory.c_str()), closedir);
  if (!stream && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) fail_call(Fault::other, "list the devices");
  while (const dirent* entry = stream ? readdir(stream.get()) : nullptr) {
    if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
  }
  std::ranges::sort(names);
  return names;
}

// Empty for a device that is only software.
std::string driver_of(const std::string& device) {
  std::array<char, PATH_MAX> target{};
  if (readlink((device + "/device/driver").c_str(), target.data(), target.size() - 1) < 0) return {};
  const std::string_view path = target.data();
  return std::string(path.substr(path.rfind('/') + 1));
}

bool is_active(const std::string& port) {
  constexpr int kActive = 4;  // The file reads "4: ACTIVE".
  int state = 0;
  std::ifstream(port + "/state") >> state;
  return state == kActive;
}

}  // namespace

std::vector<FabricPort> list_fabric_ports(const std::string& classes) {
  std::vector<FabricPort> ports;
  for (const std::string& name : entries_of(classes + "/cxi")) ports.push_back({name, "cxi"});
  for (const std::string& name : entries_of(classes + "/infiniband")) {
    const std::string device = text(classes, "/infiniband/", name);
    for (const std::string& number : entries_of(device + "/ports")) {
      if (is_active(text(device, "/ports/", number))) ports.push_back({text(name, ":", number), driver_of(device)});
    }
  }
  return ports;
}

}  // namespace farside
