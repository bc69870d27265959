// The `refs` and `memory` traces, and the list of what is left at the end.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/trace.hpp"

namespace farside::ledger {

enum class Kind : uint8_t { pool, heap, shared, registered };

// Without memory for a line, these leave it out.
void log_reference(const char* name, const void* object, bool is_get, uint32_t count_after) noexcept;
void log_allocation(const void* owner, Kind kind, const char* name, const void* address, size_t bytes) noexcept;
void log_release(const void* owner) noexcept;
// Prints a line for each traced object and allocation that still exists.
void report_leaks();

// `owner` is any address that stands for the allocation until note_release(), which repeats the rest.
inline void note_allocation(const void* owner, Kind kind, const char* name, const void* address, size_t bytes) {
  if (trace::enabled(trace::Topic::memory)) [[unlikely]]
    log_allocation(owner, kind, name, address, bytes);
}

inline void note_release(const void* owner) {
  if (trace::enabled(trace::Topic::memory)) [[unlikely]]
    log_release(owner);
}

// Lists memory for as long as it lives. An object holds one as a member.
class Entry {
 public:
  Entry(Kind kind, const char* name, const void* address, size_t bytes) {
    note_allocation(this, kind, name, address, bytes);
  }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  ~Entry() { note_release(this); }
};

}  // namespace farside::ledger
