#include "common/ledger.hpp"

#include <map>
#include <mutex>

#include "common/address.hpp"

namespace farside::ledger {
namespace {

struct Books {
  std::mutex mutex;
  std::map<const void*, std::string> objects;
  std::map<const void*, std::string> allocations;
};

// Never destroyed, since memory may be freed while the program exits.
Books& books() {
  static auto* const kept = new Books;
  return *kept;
}

}  // namespace

void log_reference(const char* name, const void* object, bool is_get, uint32_t count_after) noexcept {
  attempt([&] {
    const std::lock_guard guard(books().mutex);
    if (count_after == 0) books().objects.erase(object);
    const std::string what = text(name, " ", RemoteAddress::of(object));
    trace::line(is_get ? "ref get " : "ref put ", what, " count ", count_after);
    if (is_get) books().objects[object] = what;
  });
}

void log_allocation(const void* owner, Kind kind, const char* name, const void* address, size_t bytes) noexcept {
  static constexpr std::array kKinds{"pool", "heap", "shared", "registered"};
  attempt([&] {
    const std::lock_guard guard(books().mutex);
    const std::string what =
        text(kKinds[static_cast<size_t>(kind)], " ", name, " ", bytes, " ", RemoteAddress::of(address));
    trace::line("mem alloc ", books().allocations[owner] = what);
  });
}

void log_release(const void* owner) noexcept {
  attempt([&] {
    const std::lock_guard guard(books().mutex);
    if (const auto known = books().allocations.extract(owner)) trace::line("mem free ", known.mapped());
  });
}

void report_leaks() {
  const std::lock_guard guard(books().mutex);
  for (const auto& [object, what] : books().objects) trace::line("leaked ref ", what);
  for (const auto& [owner, what] : books().allocations) trace::line("leaked mem ", what);
}

}  // namespace farside::ledger
