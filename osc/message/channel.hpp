// The message path between this rank and one peer in one window.
#pragma once

#include <cstdint>
#include <map>

#include "osc/message/executor.hpp"
#include "osc/message/outbox.hpp"

namespace farside {

class Channel {
 public:
  Channel(const Link& link, Exposure& exposure, Pairing& pairing, KnownAs known_as)
      : link_(link), outbox_(link_, exposure.state.fences), executor_(link_, exposure, pairing, known_as) {}

  Endpoint& endpoint() const { return link_.endpoint(); }
  Link& link() { return link_; }
  bool waits_for_lock() const { return executor_.needs_polling(); }
  void stop_serving() { executor_.stop(); }
  Outbox& outbox() { return outbox_; }
  // The btl no longer refers to this channel.
  bool is_drained() const { return outbox_.unsent().messages == 0 && executor_.unsent().messages == 0; }

  // Restores the order in which frames were sent.
  void receive(const FrameHeader& header, Frame body);
  // As Receiver::place_for().
  std::byte* place_for(const FrameHeader& header, Bytes head, size_t payload) const;

 private:
  void dispatch(const FrameHeader& header, Frame body);

  ledger::Entry entry_{ledger::Kind::heap, "channel", this, sizeof(Channel)};
  Link link_;
  Outbox outbox_;
  Executor executor_;
  uint32_t next_sequence_ = 0;
  std::map<uint32_t, StoredFrame> early_;
  size_t early_bytes_ = 0;
};

}  // namespace farside
