// How neighbours get the links to each other's memory: over Unix sockets with abstract names. Unlike /proc/PID/fd, that
// works between user and PID namespaces, under hidepid, and for processes that are not dumpable.
//
// Anybody on the host can see a socket's name and connect. So both sides check that the other is the same user, and a
// caller must know a password that has travelled only within the job. A caller gives, and gets nothing.
#pragma once

#include <optional>
#include <vector>

#include "btl/shm/neighbour.hpp"

namespace farside {

// No call waits.
class Introductions {
 public:
  struct Caller {
    ShmCard card;
    File link;
    pid_t pid;
  };

  explicit Introductions(const ShmCard& own);

  // False if the neighbour, or others of this user, must first take what they were given. Throws if it cannot be done.
  bool give(const ShmCard& neighbour, const File& link) const;
  std::optional<Caller> take();

 private:
  std::optional<Caller> hear(const File& connection) const;

  ShmCard own_;
  File listener_;
  std::vector<File> silent_;  // Connections whose message is still to come.
};

}  // namespace farside
