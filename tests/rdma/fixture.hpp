// Several btls in one process, on a real device or on loopback.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <list>
#include <vector>

#include "btl/registry.hpp"

namespace farside::test {

using Data = std::vector<std::byte>;

// Whether scripts/rdma-guest runs this.
bool is_in_guest();

// Differs from seed to seed, and does not repeat with any power of two.
Data pattern(size_t bytes, unsigned seed);

// As the host does before it unmaps memory.
void report_unmap(void* start, size_t bytes);
bool watch_unmaps(UnmapListener listener);

// Plays one process.
struct Node final : Receiver {
  using Open = std::function<std::unique_ptr<NetworkBtl>(const NetworkSetup&)>;

  explicit Node(uint64_t identity, WatchUnmaps watch = watch_unmaps, const Open& open = open_verbs)
      : process(identity), btl(open({*this, identity, watch})) {}

  void receive(Frame frame) noexcept override;
  NetworkEndpoint& to(const Node& peer) { return btl->endpoint(peer.process, peer.btl->address()); }
  void send(Endpoint& endpoint, Bytes head, Bytes payload = {});
  // One turn of a progress thread. True if it would go to sleep now.
  bool take_turn();

  uint64_t process;
  std::vector<Data> frames;
  Unsent unsent;
  MessagePool pool;
  std::unique_ptr<NetworkBtl> btl;
};

// Memory of `owner`, and the way to it from `origin`.
struct Target {
  Target(Node& origin, Node& owner, size_t bytes);

  RemoteAddress start() const { return RemoteAddress::of(memory.data()); }

  Data memory;
  Ref<Registration> registration;
  std::unique_ptr<RemoteRegion> region;
};

class BtlTest : public testing::Test {
 protected:
  void SetUp() override;
  virtual std::unique_ptr<NetworkBtl> open(NetworkSetup setup) = 0;

  Node& add_node(uint64_t identity, WatchUnmaps watch = watch_unmaps) {
    return nodes_.emplace_back(identity, watch, [this](const NetworkSetup& setup) { return open(setup); });
  }
  void close_nodes() { nodes_.clear(); }
  Node& a() { return nodes_.front(); }
  Node& b() { return *std::next(nodes_.begin()); }

  // Throws if it takes so long that it must be stuck.
  static void repeat_until(const std::function<bool()>& is_done, const std::function<void()>& step);
  static void poll(Node& node);
  void poll_until(const std::function<bool()>& is_done);
  // Polls until the tally has counted down.
  void finish();
  void connect(Node& from, Node& to);

  RdmaTally tally;

 private:
  std::list<Node> nodes_;
};

class VerbsTest : public BtlTest {
 protected:
  void SetUp() override;
  std::unique_ptr<NetworkBtl> open(NetworkSetup setup) override { return open_verbs(setup); }
};

testing::AssertionResult contains(const std::string& whole, const std::string& part);
// The message of the Error that `action` throws.
std::string error_from(const std::function<void()>& action);

}  // namespace farside::test
