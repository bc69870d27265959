#include "btl/tcp/endpoint.hpp"

#include <algorithm>

#include "btl/tcp/tcp_btl.hpp"
#include "common/trace.hpp"

namespace farside::tcp {
namespace {

using State = Connection::State;

// The head start of a call before the next address is tried beside it. One that is known to get through has time for a
// lost packet, since the next address may be on a slower network.
constexpr unsigned kShortHeadStart = Ticker::kPerSecond / 10;
constexpr unsigned kLongHeadStart = 2 * Ticker::kPerSecond;

// The addresses follow it.
struct ContactHead {
  Secrets secrets;
  uint32_t port;
  uint32_t addresses;
};

}  // namespace

Contact Contact::parse(Bytes bytes) {
  ContactHead head{};
  if (bytes.size() >= sizeof head) std::memcpy(&head, bytes.data(), sizeof head);
  if (head.addresses == 0 || head.addresses > (bytes.size() - sizeof head) / sizeof(IpAddress))
    fail(Fault::other, "a peer's address is not one of the tcp btl");
  Contact contact{head.secrets, static_cast<uint16_t>(head.port), std::vector<IpAddress>(head.addresses)};
  std::memcpy(contact.addresses.data(), &bytes[sizeof head], head.addresses * sizeof(IpAddress));
  return contact;
}

std::vector<std::byte> Contact::bytes() const {
  const ContactHead head{secrets, port, static_cast<uint32_t>(addresses.size())};
  std::vector<std::byte> all(sizeof head + std::span(addresses).size_bytes());
  std::memcpy(all.data(), &head, sizeof head);
  std::ranges::copy(std::as_bytes(std::span(addresses)), all.begin() + sizeof head);
  return all;
}

TcpEndpoint::TcpEndpoint(Common& common, uint64_t process)
    : NetworkEndpoint(kLimits), common_(common), process_(process) {}

void TcpEndpoint::send(MessagePtr message) {
  if (!failure().empty()) return;
  ++common_.counters.sends;
  if (current_) return current_->send(std::move(message));
  const bool is_first = waiting_.empty();
  if (is_first) start_calling();
  if (!failure().empty()) return;
  waiting_.push_back(std::move(message));
  if (is_first) go_on_calling(false);
}

void TcpEndpoint::start_calling() {
  if (contact_) addresses_ = addresses_to_try(common_.interfaces, contact_->addresses, common_.last_reached);
  if (addresses_.empty()) return abandon("TCP may use no interface that leads to it");
  if (!is_listed_) common_.calling.push_back(this);
  is_listed_ = true;
  ticks_to_next_call_ = 0;
  unreached_ticks_ = 0;
  common_.pool.ticker().start();
}

bool TcpEndpoint::go_on_calling(bool has_ticked) {
  if (waiting_.empty()) return is_listed_ = false;
  // A peer whose host has taken the call may be computing, which is no reason to give up.
  if (has_ticked && !has_call(State::awaits_answer) && ++unreached_ticks_ == common_.timeout_ticks) {
    abandon(text("TCP has not reached it for ", unreached_ticks_ / Ticker::kPerSecond,
                 " s (osc_farside_timeout_seconds)", last_error_.empty() ? "" : ": ", last_error_));
    return true;
  }
  if (has_ticked && ticks_to_next_call_ > 0) --ticks_to_next_call_;
  if (ticks_to_next_call_ == 0) call_next_address();
  return true;
}

void TcpEndpoint::call_next_address() {
  const auto next = std::ranges::find_if(addresses_, [&](const IpAddress& address) {
    return std::ranges::none_of(connections_, [&](const Connection* each) {
      return each->state() != State::open && each->peer_address() == address;
    });
  });
  if (next == addresses_.end() || !contact_ || !common_.pool.may_connect() || waiting_.empty()) return;
  const IpAddress address = *next;
  std::rotate(next, next + 1, addresses_.end());
  ticks_to_next_call_ = common_.reached.contains(address) ? kLongHeadStart : kShortHeadStart;
  const std::optional<Error> error = attempt([&] {
    connections_.reserve(connections_.size() + 1);
    connections_.push_back(&common_.pool.connect(*this, address, contact_->port, contact_->secrets));
  });
  if (error) note_failed_call(address, false, error->what());
}

bool TcpEndpoint::has_call(State state) const {
  return std::ranges::count(connections_, state, &Connection::state) > 0;
}

// Only a refusal is final. Any other error may be an outage.
void TcpEndpoint::note_failed_call(const IpAddress& address, bool is_refused, const std::string& reason) {
  if (waiting_.empty()) return;
  ticks_to_next_call_ = std::min<uint64_t>(ticks_to_next_call_, is_refused ? 0 : kShortHeadStart);
  last_error_ = text(reason, " at ", address.written());
  if (!is_refused) return;
  std::erase(addresses_, address);
  if (addresses_.empty() || common_.reached.contains(address)) abandon("TCP reports: " + last_error_);
}

void TcpEndpoint::on_open(Connection& connection) {
  if (!failure().empty()) {
    std::erase(connections_, &connection);
    return connection.close();  // Which tells the peer.
  }
  attempt([&] {
    if (connection.id().caller != process_) {
      common_.reached.insert(connection.peer_address());
      if (!current_) common_.last_reached = connection.peer_address();
    }
    if (!std::exchange(has_connected_, true) && trace::enabled(trace::Topic::connect))
      trace::line("tcp connects to process ", RemoteAddress(process_), " at ", connection.peer_address().written());
  });
  // A call that has greeted must run its course, since the peer may be sending on it already.
  std::erase_if(connections_, [](Connection* each) {
    if (each->state() == State::connecting) each->close();
    return each->state() == State::closed;
  });
  if (!current_) return (current_ = &connection)->send_all(waiting_);
  (connection.id() < current_->id() ? std::exchange(current_, &connection) : &connection)->retire();
}

void TcpEndpoint::on_retired(Connection& connection) {
  if (current_ == &connection) current_ = nullptr;
}

void TcpEndpoint::on_closed(Connection& connection, Connection::End end, const std::string& reason) {
  std::erase(connections_, &connection);
  on_retired(connection);
  if (end == Connection::End::broken) return abandon(reason);
  if (end != Connection::End::agreed)
    note_failed_call(connection.peer_address(), end == Connection::End::refused, reason);
}

void TcpEndpoint::abandon(std::string reason) {
  waiting_.clear();
  current_ = nullptr;
  for (Connection* connection : std::exchange(connections_, {})) connection->close();
  if (failure().empty()) break_down(std::move(reason));
}

}  // namespace farside::tcp
