#include "tests/rdma/peer_process.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

namespace farside::test {

int PeerProcess::serve() {
  Node node(0xc);
  Data memory(kExposedBytes);
  const RemoteAddress start = RemoteAddress::of(memory.data());
  const Ref<Registration> registration = node.btl->expose({start, memory.size()});
  const Bytes key = registration->key();
  Card card{verbs::Contact::parse(node.btl->address()), start.value(), key.size(), {}};
  std::copy(key.begin(), key.end(), card.key.begin());
  if (write(STDIN_FILENO, &card, sizeof card) != sizeof card) return 1;

  std::array<pollfd, 2> sources{{{STDIN_FILENO, POLLIN, 0}, {node.btl->wake_descriptor(), POLLIN, 0}}};
  while (sources[0].revents == 0) {
    if (node.take_turn()) poll(sources.data(), sources.size(), -1);
  }
  return 0;
}

PeerProcess::PeerProcess() {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
  socket_ = File(ends[0], "create a socket pair");
  {
    const File peers_end(ends[1], "create a socket pair");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, peers_end.descriptor(), STDIN_FILENO);
    std::string program = "/proc/self/exe";
    std::string option(kOption);
    const std::array<char*, 3> arguments{program.data(), option.data(), nullptr};
    errno = posix_spawn(&pid_, program.c_str(), &actions, nullptr, arguments.data(), environ);
    if (errno != 0) fail_call(Fault::other, "start a peer");
    posix_spawn_file_actions_destroy(&actions);
  }
  if (read(socket_.descriptor(), &card_, sizeof card_) != sizeof card_) fail(Fault::other, "the peer did not start");
}

void PeerProcess::stop() const {
  ::kill(pid_, SIGSTOP);
  waitpid(pid_, nullptr, WUNTRACED);
}

void PeerProcess::kill() {
  if (pid_ == 0) return;
  ::kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, 0), nullptr, 0);
}

}  // namespace farside::test
