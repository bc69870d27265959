#include "osc/tools/marks.hpp"

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define VALGRIND_MAKE_MEM_NOACCESS(address, bytes)
#define VALGRIND_MAKE_MEM_DEFINED(address, bytes)
#define VALGRIND_DISABLE_ERROR_REPORTING
#define VALGRIND_ENABLE_ERROR_REPORTING
#endif

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" [[gnu::weak, gnu::visibility("default")]] void __asan_poison_memory_region(const volatile void*, size_t);
extern "C" [[gnu::weak, gnu::visibility("default")]] void __asan_unpoison_memory_region(const volatile void*, size_t);
// NOLINTEND(bugprone-reserved-identifier)

namespace farside {

void forbid_access(Range range) {
  if (__asan_poison_memory_region) __asan_poison_memory_region(reinterpret_cast<void*>(range.lower), range.size());
  VALGRIND_MAKE_MEM_NOACCESS(range.lower, range.size());
}

void allow_access(Range range) {
  if (__asan_unpoison_memory_region) __asan_unpoison_memory_region(reinterpret_cast<void*>(range.lower), range.size());
  VALGRIND_MAKE_MEM_DEFINED(range.lower, range.size());
}

// Not memcmp, which AddressSanitizer intercepts.
[[gnu::no_sanitize_address]] std::optional<Range> find_change(Range range, const std::byte* expected) {
  using Word [[gnu::may_alias, gnu::aligned(1)]] = uint64_t;
  const auto* actual = reinterpret_cast<const std::byte*>(range.lower);
  const uint64_t size = range.size();
  VALGRIND_DISABLE_ERROR_REPORTING;
  uint64_t first = 0;
  while (first + sizeof(Word) <= size &&
         *reinterpret_cast<const Word*>(actual + first) == *reinterpret_cast<const Word*>(expected + first))
    first += sizeof(Word);
  while (first < size && actual[first] == expected[first]) ++first;
  uint64_t end = first;
  while (end < size && actual[end] != expected[end]) ++end;
  VALGRIND_ENABLE_ERROR_REPORTING;
  return first < size ? std::optional(Range{range.lower + first, range.lower + end}) : std::nullopt;
}

}  // namespace farside
