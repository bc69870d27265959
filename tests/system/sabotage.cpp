#include "sabotage.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <set>
#include <span>
#include <string_view>
#include <utility>

namespace sabotage {
namespace {

using Place = std::array<void*, 10>;

thread_local bool armed = false;
bool has_failed = false;

// Directly, or through the C++ library.
bool is_from_farside(const Place& place) {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(arm), &own);
  for (void* frame : place) {
    Dl_info found{};
    if (dladdr(frame, &found) == 0) return false;
    const std::string_view file = found.dli_fname;
    if (found.dli_fbase != own.dli_fbase && file.find("libstdc++") == std::string_view::npos)
      return file.ends_with("mca_osc_farside.so");
  }
  return false;
}

bool fails_now(const char* function) {
  static std::set<Place> visited;
  if (!std::exchange(armed, false)) return false;
  Place place{};
  backtrace(place.data(), place.size());
  const bool fails = visited.insert(place).second && is_from_farside(place);
  if (fails) dprintf(STDOUT_FILENO, "failed %s\n", function);
  if (fails) errno = ENOMEM;
  has_failed = has_failed || fails;
  armed = true;
  return fails;
}

void* look_up(void* library, const char* name) {
  static const auto real = reinterpret_cast<decltype(&dlsym)>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"));
  return real(library, name);
}

// All of these functions take at most six integers or pointers, and return one.
using Word = intptr_t;
using Function = Word (*)(Word, Word, Word, Word, Word, Word);

struct Loaded {
  const char* name;
  Word failure;
  Function real = nullptr;
};
constexpr Word kUcxHasNoMemory = -4;
std::array<Loaded, 12> loaded{{{"ucp_config_read", kUcxHasNoMemory},
                               {"ucp_init_version", kUcxHasNoMemory},
                               {"ucp_worker_create", kUcxHasNoMemory},
                               {"ucp_worker_get_efd", kUcxHasNoMemory},
                               {"ucp_worker_get_address", kUcxHasNoMemory},
                               {"ucp_ep_create", kUcxHasNoMemory},
                               {"ucp_mem_map", kUcxHasNoMemory},
                               {"ucp_rkey_pack", kUcxHasNoMemory},
                               {"ibv_alloc_pd", 0},
                               {"ibv_create_cq", 0},
                               {"ibv_reg_mr", 0},
                               {"rdma_create_id", -1}}};

template <size_t Index>
Word call_loaded(Word a, Word b, Word c, Word d, Word e, Word f) {
  return fails_now(loaded[Index].name) ? loaded[Index].failure : loaded[Index].real(a, b, c, d, e, f);
}

template <size_t... Indices>
void* stand_in_for(std::string_view name, void* real, std::index_sequence<Indices...>) {
  constexpr std::array<Function, sizeof...(Indices)> kStandIns{call_loaded<Indices>...};
  for (size_t i = 0; i < loaded.size(); ++i) {
    if (!real || name != loaded[i].name) continue;
    loaded[i].real = reinterpret_cast<Function>(real);
    return reinterpret_cast<void*>(kStandIns[i]);
  }
  return real;
}

}  // namespace

void arm() {
  has_failed = false;
  armed = true;
}

bool disarm() {
  armed = false;
  return has_failed;
}

}  // namespace sabotage

using namespace sabotage;

// The assembler names keep these apart from the declarations in the system's headers.
#define STAND_IN(name, failure)                                                        \
  Word name##_stand_in(Word a, Word b, Word c, Word d, Word e, Word f) __asm__(#name); \
  Word name##_stand_in(Word a, Word b, Word c, Word d, Word e, Word f) {               \
    static const auto real = reinterpret_cast<Function>(look_up(RTLD_NEXT, #name));    \
    return fails_now(#name) ? (failure) : real(a, b, c, d, e, f);                      \
  }
STAND_IN(accept4, -1)
STAND_IN(bind, -1)
STAND_IN(connect, -1)
STAND_IN(fchmod, -1)
STAND_IN(ftruncate, -1)
STAND_IN(epoll_create1, -1)
STAND_IN(epoll_ctl, -1)
STAND_IN(getifaddrs, -1)
STAND_IN(setsockopt, -1)
STAND_IN(timerfd_create, -1)
STAND_IN(getentropy, -1)
STAND_IN(memfd_create, -1)
STAND_IN(mmap, -1)
STAND_IN(open, -1)
STAND_IN(pthread_create, EAGAIN)
STAND_IN(recvmsg, -1)
STAND_IN(sendmsg, -1)
STAND_IN(socket, -1)
STAND_IN(socketpair, -1)

// The loader itself calls this, so it cannot be looked up.
extern "C" void* __libc_calloc(size_t count, size_t size);  // NOLINT(bugprone-reserved-identifier,cert-dcl*)
void* calloc_stand_in(size_t count, size_t size) __asm__("calloc");
void* calloc_stand_in(size_t count, size_t size) { return fails_now("calloc") ? nullptr : __libc_calloc(count, size); }

void* dlsym_stand_in(void* library, const char* name) __asm__("dlsym");
void* dlsym_stand_in(void* library, const char* name) {
  return stand_in_for(name, look_up(library, name), std::make_index_sequence<loaded.size()>());
}

void* operator new(size_t bytes) {
  void* memory = fails_now("new") ? nullptr : std::malloc(bytes);
  if (!memory) throw std::bad_alloc();
  return memory;
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
