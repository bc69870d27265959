// Plain TCP connections to the peers that another btl would reach by TCP anyway. They save that btl's system calls and
// its copy of long payloads.
//
// One side listens on a port of its own, and sends an offer through the other btl. Each side then proves that it knows
// the offer. If that never happens, as behind a firewall, the other btl goes on carrying the frames.
#pragma once

#include <netinet/in.h>

#include <list>
#include <optional>
#include <string_view>

#include "btl/tcp/frame_socket.hpp"

namespace farside {

struct LaneOffer {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
  } address;
  uint64_t greeting;  // From the side that connects.
  uint64_t answer;
};

class TcpLanes;

class TcpLane {
 public:
  // Long frames keep the packets full.
  static constexpr FrameLimits kLimits{.largest = kMiB + Endpoint::kLongestBorrowingHead, .batch = 32 * kKiB};

  class Owner {
   public:
    // Before the first frame is delivered.
    virtual void on_lane_open() = 0;
    // Only of a lane that was open. Frames may have been lost.
    virtual void on_lane_failure(const std::string& reason) = 0;

   protected:
    ~Owner() = default;
  };

  TcpLane(TcpLanes& lanes, Owner& owner) : lanes_(lanes), owner_(owner) {}

  // These throw if the system refuses. A lane that still listens may connect instead.
  LaneOffer listen(std::string_view device);
  void connect(const LaneOffer& offer);
  // Drops what has not left, and never opens if it is not open. What has arrived is still delivered.
  void stop_sending();

  bool is_listening() const { return listener_.descriptor() >= 0; }
  bool is_open() const { return frames_.has_value(); }
  // Needs an open lane.
  void send(MessagePtr message);

 private:
  friend class TcpLanes;

  int serve();
  void answer_callers();
  void greet();
  bool say(uint64_t word) const;
  // Empty if nothing has come yet.
  std::optional<bool> hears(uint64_t word) const;
  void open();
  void watch_frames();
  uint32_t wanted_events() const;
  void set_low_water(int bytes);
  void watch(const File& file, int change, uint32_t events);
  void drop(File& file) const;

  TcpLanes& lanes_;
  Owner& owner_;
  LaneOffer offer_{};
  File listener_;
  File socket_;
  bool has_greeted_ = false;
  bool waits_for_room_ = false;
  std::optional<FrameSocket> frames_;
};

class TcpLanes {
 public:
  explicit TcpLanes(Receiver& receiver);

  // Null if there are too many. It lives as long as this does.
  TcpLane* add(TcpLane::Owner& owner);

  // A lane that has had all of the recent traffic is read without asking which is ready, and wakes nobody.
  bool has_favourite() const { return streak_ == kLongStreak; }
  // Call it when there is other traffic, and before sleeping on wake_descriptor().
  void forget_favourite();
  // These return the number of events.
  int poll_favourite() { return recent_->serve(); }
  int poll();
  int wake_descriptor() const { return ready_.descriptor(); }

 private:
  friend class TcpLane;
  static constexpr unsigned kLongStreak = 8;

  void note_traffic(TcpLane& lane);
  void note_arrival(TcpLane& lane);

  Receiver& receiver_;
  File ready_;
  std::list<TcpLane> lanes_;
  TcpLane* recent_ = nullptr;
  unsigned streak_ = 0;
};

}  // namespace farside
