// Plain values and strings in a message between ranks, which all run the same build.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "osc/tools/caller.hpp"

namespace farside {

template <class Value>
void pack(std::string& message, const Value& value) {
  static_assert(std::is_trivially_copyable_v<Value>);
  message.append(reinterpret_cast<const char*>(&value), sizeof value);
}

inline void pack(std::string& message, const std::string& value) {
  pack(message, value.size());
  message += value;
}

inline void pack(std::string& message, const Caller& caller) {
  pack(message, caller.call);
  pack(message, caller.file);
  pack(message, caller.offset);
}

template <class Value>
Value unpack(std::string_view& message) {
  if constexpr (std::is_same_v<Value, std::string>) {
    const auto size = unpack<size_t>(message);
    Value value(message.substr(0, size));
    message.remove_prefix(value.size());
    return value;
  } else if constexpr (std::is_same_v<Value, Caller>) {
    return Caller{unpack<std::string>(message), unpack<std::string>(message), unpack<uint64_t>(message)};
  } else {
    Value value{};
    message.remove_prefix(message.copy(reinterpret_cast<char*>(&value), sizeof value));
    return value;
  }
}

}  // namespace farside
