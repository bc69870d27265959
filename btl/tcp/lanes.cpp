#include "btl/tcp/lanes.hpp"

#include <ifaddrs.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <algorithm>

namespace farside {
namespace {

// Each takes a descriptor and a buffer.
constexpr size_t kMostLanes = 64;
// Below a full packet of a long transfer, which is slower with an acknowledgement for each.
constexpr int kFavouritesLowWater = 24 * kKiB;
constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

void find_address(std::string_view device, LaneOffer& offer) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) fail_call(Fault::other, "list the network devices");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owned(first, freeifaddrs);
  for (const int family : {AF_INET, AF_INET6}) {
    for (const ifaddrs* entry = first; entry; entry = entry->ifa_next) {
      if (entry->ifa_name != device || !entry->ifa_addr || entry->ifa_addr->sa_family != family) continue;
      std::memcpy(&offer.address, entry->ifa_addr, family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6));
      return;
    }
  }
  fail(Fault::other, "the device ", device, " has no address");
}

// A socket that is accepted from it sends without delay too.
File socket_for(const LaneOffer& offer) {
  File made(socket(offer.address.any.sa_family, SOCK_STREAM | kSocketFlags, 0), "create a socket");
  const int on = 1;
  if (setsockopt(made.descriptor(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0)
    fail_call(Fault::other, "set up a socket");
  return made;
}

}  // namespace

LaneOffer TcpLane::listen(std::string_view device) {
  offer_.greeting = random_word();
  offer_.answer = random_word();
  find_address(device, offer_);
  File listener = socket_for(offer_);
  socklen_t length = sizeof offer_.address;
  if (bind(listener.descriptor(), &offer_.address.any, length) != 0 || ::listen(listener.descriptor(), 1) != 0 ||
      getsockname(listener.descriptor(), &offer_.address.any, &length) != 0) {
    fail_call(Fault::other, "listen on a socket");
  }
  watch(listener, EPOLL_CTL_ADD, EPOLLIN);
  listener_ = std::move(listener);
  return offer_;
}

void TcpLane::connect(const LaneOffer& offer) {
  stop_sending();
  offer_ = offer;
  File socket = socket_for(offer_);
  if (::connect(socket.descriptor(), &offer_.address.any, sizeof offer_.address) != 0 && errno != EINPROGRESS)
    fail_call(Fault::other, "connect a socket");
  watch(socket, EPOLL_CTL_ADD, EPOLLOUT);
  socket_ = std::move(socket);
}

void TcpLane::stop_sending() {
  if (frames_) return frames_->drop_backlog();
  drop(listener_);
  drop(socket_);
}

void TcpLane::send(MessagePtr message) {
  lanes_.note_traffic(*this);
  frames_->send(std::move(message));
  watch_frames();
}

int TcpLane::serve() {
  if (!frames_) {
    is_listening() ? answer_callers() : greet();
    return 0;
  }
  const int events = (frames_->has_backlog() ? frames_->push() : 0) + frames_->read();
  if (events > 0) lanes_.note_arrival(*this);
  watch_frames();
  return events;
}

// A caller that says nothing is dropped when the next one calls.
void TcpLane::answer_callers() {
  if (socket_.descriptor() >= 0) {
    const std::optional<bool> is_peer = hears(offer_.greeting);
    if (is_peer && *is_peer && say(offer_.answer)) return open();
    if (is_peer) drop(socket_);
  }
  const int caller = accept4(listener_.descriptor(), nullptr, nullptr, kSocketFlags);
  if (caller < 0 && (errno == EAGAIN || errno == ECONNABORTED)) return;
  drop(socket_);
  if (caller < 0) return drop(listener_);
  socket_ = File(caller, "accept a connection");
  watch(socket_, EPOLL_CTL_ADD, EPOLLIN);
}

void TcpLane::greet() {
  if (socket_.descriptor() < 0) return;
  if (!std::exchange(has_greeted_, true))
    return say(offer_.greeting) ? watch(socket_, EPOLL_CTL_MOD, EPOLLIN) : drop(socket_);
  if (const std::optional<bool> is_peer = hears(offer_.answer)) *is_peer ? open() : drop(socket_);
}

// The first word on a connection travels whole.
bool TcpLane::say(uint64_t word) const {
  return ::send(socket_.descriptor(), &word, sizeof word, MSG_NOSIGNAL) == sizeof word;
}

std::optional<bool> TcpLane::hears(uint64_t word) const {
  uint64_t heard = 0;
  const ssize_t bytes = recv(socket_.descriptor(), &heard, sizeof heard, 0);
  if (bytes < 0 && errno == EAGAIN) return {};
  return bytes == sizeof heard && heard == word;
}

void TcpLane::open() {
  drop(listener_);
  frames_.emplace(socket_.descriptor(), lanes_.receiver_, kLimits.largest);
  owner_.on_lane_open();
}

void TcpLane::watch_frames() {
  if (socket_.descriptor() < 0) return;
  if (!frames_->failure().empty()) {
    drop(socket_);
    return owner_.on_lane_failure(frames_->failure());
  }
  if (std::exchange(waits_for_room_, frames_->has_backlog()) != frames_->has_backlog())
    watch(socket_, EPOLL_CTL_MOD, wanted_events());
}

uint32_t TcpLane::wanted_events() const { return waits_for_room_ ? EPOLLIN | EPOLLOUT : EPOLLIN; }

void TcpLane::set_low_water(int bytes) {
  if (socket_.descriptor() < 0) return;
  if (setsockopt(socket_.descriptor(), SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes) != 0)
    fail_call(Fault::other, "set up a socket");
  watch(socket_, EPOLL_CTL_MOD, wanted_events());  // Makes epoll look at what is there already.
}

void TcpLane::watch(const File& file, int change, uint32_t events) {
  epoll_event event{events, {.ptr = this}};
  if (epoll_ctl(lanes_.wake_descriptor(), change, file.descriptor(), &event) != 0)
    fail_call(Fault::other, "watch a socket");
}

// Closing alone would leave it watched for as long as a forked child has it.
void TcpLane::drop(File& file) const {
  if (file.descriptor() >= 0) epoll_ctl(lanes_.wake_descriptor(), EPOLL_CTL_DEL, file.descriptor(), nullptr);
  file = File();
}

TcpLanes::TcpLanes(Receiver& receiver)
    : receiver_(receiver), ready_(epoll_create1(EPOLL_CLOEXEC), "create an epoll descriptor") {}

TcpLane* TcpLanes::add(TcpLane::Owner& owner) {
  return lanes_.size() < kMostLanes ? &lanes_.emplace_back(*this, owner) : nullptr;
}

int TcpLanes::poll() {
  if (lanes_.empty()) return 0;
  std::array<epoll_event, 16> ready;
  const int count = epoll_wait(ready_.descriptor(), ready.data(), ready.size(), 0);
  int events = has_favourite() ? poll_favourite() : 0;
  for (const epoll_event& event : std::span(ready).first(static_cast<size_t>(std::max(count, 0))))
    events += static_cast<TcpLane*>(event.data.ptr)->serve();
  return events;
}

void TcpLanes::forget_favourite() {
  if (std::exchange(streak_, 0) == kLongStreak) recent_->set_low_water(1);
}

void TcpLanes::note_traffic(TcpLane& lane) {
  if (recent_ != &lane) forget_favourite();
  recent_ = &lane;
}

// Below the mark, the kernel tells no epoll descriptor of new data, and acknowledges it before the reader comes.
void TcpLanes::note_arrival(TcpLane& lane) {
  note_traffic(lane);
  if (!has_favourite() && !on_progress_thread && ++streak_ == kLongStreak) lane.set_low_water(kFavouritesLowWater);
}

}  // namespace farside
