#include "tests/rdma/fixture.hpp"

#include <sched.h>

#include <cstdlib>

namespace farside::test {
namespace {

UnmapListener unmap_listener = nullptr;

}  // namespace

bool is_in_guest() { return std::getenv("RDMA_GUEST") != nullptr; }

Data pattern(size_t bytes, unsigned seed) {
  constexpr size_t kPeriod = 4099;
  Data data(bytes);
  for (size_t i = 0; i < std::min(bytes, kPeriod); ++i) data[i] = static_cast<std::byte>((i * 7 + seed) % 251 + 1);
  for (size_t i = kPeriod; i < bytes; i += kPeriod) std::memcpy(&data[i], data.data(), std::min(kPeriod, bytes - i));
  return data;
}

void report_unmap(void* start, size_t bytes) {
  if (unmap_listener) unmap_listener(start, bytes);
}

bool watch_unmaps(UnmapListener listener) {
  unmap_listener = listener;
  return true;
}

void Node::receive(Frame frame) noexcept {
  Data& whole = frames.emplace_back(frame.head.begin(), frame.head.end());
  whole.insert(whole.end(), frame.tail.begin(), frame.tail.end());
}

void Node::send(Endpoint& endpoint, Bytes head, Bytes payload) {
  MessagePtr message = pool.take(unsent);
  std::copy(head.begin(), head.end(), message->append(head.size()));
  if (!payload.empty()) message->borrow(payload);
  endpoint.send(std::move(message));
}

bool Node::take_turn() {
  const int events = btl->poll();
  btl->keep_time(Clock::now());
  return events == 0 && btl->prepare_to_sleep() == Btl::Rest::until_woken;
}

Target::Target(Node& origin, Node& owner, size_t bytes)
    : memory(bytes),
      registration(owner.btl->expose({start(), bytes})),
      region(origin.to(owner).open_region(registration->key())) {}

void BtlTest::SetUp() {
  add_node(0xa);
  add_node(0xb);
}

void VerbsTest::SetUp() {
  try {
    BtlTest::SetUp();
  } catch (const Error& error) {
    // The guest's device must work, so that a fault in opening cannot pass as a skip.
    if (is_in_guest()) throw;
    GTEST_SKIP() << error.what();
  }
}

void BtlTest::repeat_until(const std::function<bool()>& is_done, const std::function<void()>& step) {
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(20);
  while (!is_done()) {
    if (Clock::now() > deadline) fail(Fault::other, "the test is stuck");
    step();
    sched_yield();  // Soft-RoCE needs the CPU too.
  }
}

void BtlTest::poll(Node& node) {
  if (!node.btl) return;
  node.btl->poll();
  node.btl->keep_time(Clock::now());
}

void BtlTest::poll_until(const std::function<bool()>& is_done) {
  repeat_until(is_done, [&] {
    for (Node& node : nodes_) poll(node);
  });
}

void BtlTest::finish() {
  poll_until([&] { return tally.pending == 0; });
  EXPECT_EQ(tally.borrowing, 0);
}

void BtlTest::connect(Node& from, Node& to) {
  to.frames.clear();
  from.send(from.to(to), pattern(1, 0));
  poll_until([&] { return !to.frames.empty() && from.unsent.messages == 0; });
  to.frames.clear();
}

testing::AssertionResult contains(const std::string& whole, const std::string& part) {
  if (whole.find(part) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '"' << whole << "\" lacks \"" << part << '"';
}

std::string error_from(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace farside::test
