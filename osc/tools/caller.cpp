#include "osc/tools/caller.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>

#include "common/error.hpp"

namespace farside {
namespace {

constexpr std::array<std::string_view, 5> kMpiFiles{"libmpi.", "libmpi_", "libopen-pal", "libfarside", "mca_"};

// Empty for an address in MPI or Farside.
std::optional<Caller> look_up(const char* call, uintptr_t address) {
  Dl_info info{};
  link_map* map = nullptr;
  if (!dladdr1(reinterpret_cast<void*>(address), &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP))
    return Caller{call, "", 0};
  std::error_code ignored;
  const auto file = std::filesystem::canonical(*map->l_name ? map->l_name : "/proc/self/exe", ignored);
  const auto is_prefix = [name = file.filename().string()](std::string_view start) { return name.starts_with(start); };
  if (std::ranges::any_of(kMpiFiles, is_prefix)) return {};
  return Caller{call, file, address - map->l_addr};
}

// What a program prints, up to a line or two. Empty if it cannot run.
std::string output_of(std::array<const char*, 5> command) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return {};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  std::array<char*, 1> environment{};  // Or the child would load what the program preloads.
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, command[0], &actions, nullptr, const_cast<char**>(command.data()), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::array<char, 2 * PATH_MAX> output;
  const ssize_t length = TEMP_FAILURE_RETRY(read(ends[0], output.data(), output.size()));
  close(ends[0]);
  if (error == 0) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return {output.data(), static_cast<size_t>(std::max<ssize_t>(length, 0))};
}

}  // namespace

const Caller& caller_of(const char* call) {
  static std::mutex mutex;
  static auto& frames = *new std::map<std::pair<uintptr_t, const char*>, std::optional<Caller>>;
  const auto frame_at = [call](uintptr_t address) -> const std::optional<Caller>& {
    const std::lock_guard guard(mutex);
    auto known = frames.find({address, call});
    if (known == frames.end()) known = frames.emplace(std::pair(address, call), look_up(call, address)).first;
    return known->second;
  };
  struct Search {
    decltype(frame_at) at;
    const Caller* found;
  } search{frame_at, nullptr};
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* state) {
        auto& [at, found] = *static_cast<Search*>(state);
        // A return address may belong to the next line.
        const std::optional<Caller>& frame = at(_Unwind_GetIP(context) - 1);
        if (frame) found = &*frame;
        return frame ? _URC_END_OF_STACK : _URC_NO_REASON;
      },
      &search);
  return search.found ? *search.found : *frame_at(0);  // NOLINT(bugprone-unchecked-optional-access)
}

std::string describe(const Caller& caller) {
  if (caller.file.empty()) return caller.call;
  const std::string offset = text("0x", std::hex, caller.offset);
  std::string line = output_of({"addr2line", "-e", caller.file.c_str(), offset.c_str(), nullptr});
  line.resize(std::min({line.size(), line.find('\n'), line.find(" (discriminator")}));
  const bool is_known = !line.empty() && !line.starts_with("??") && !line.ends_with('?');
  return text(caller.call, " at ", is_known ? line : text(caller.file, "+", offset));
}

}  // namespace farside
