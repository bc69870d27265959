#include "common/memory/descriptors.hpp"

#include <sys/socket.h>

#include <cstring>

namespace farside {
namespace {

struct Envelope {
  Envelope(const std::byte* data, size_t bytes) : part{const_cast<std::byte*>(data), bytes} {
    message.msg_iov = &part;
    message.msg_iovlen = 1;
    message.msg_control = control.data();
    message.msg_controllen = control.size();
  }

  iovec part;
  msghdr message{};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptors * sizeof(int))> control{};
};

}  // namespace

bool send_descriptors(const File& socket, std::span<const std::byte> data, std::span<const int> descriptors) {
  Envelope envelope(data.data(), data.size());
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
  envelope.message.msg_controllen = CMSG_SPACE(descriptors.size_bytes());
  return sendmsg(socket.descriptor(), &envelope.message, MSG_DONTWAIT | MSG_NOSIGNAL) == std::ssize(data);
}

bool receive_descriptors(const File& socket, std::span<std::byte> data, std::vector<File>& descriptors, int flags) {
  Envelope envelope(data.data(), data.size());
  descriptors.reserve(kMostDescriptors);  // None may be lost for want of memory.
  const ssize_t length = recvmsg(socket.descriptor(), &envelope.message, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (length < 0) return false;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&envelope.message); header && header->cmsg_type == SCM_RIGHTS) {
    for (size_t at = 0; CMSG_LEN(at) < header->cmsg_len; at += sizeof(int)) {
      int descriptor = -1;
      std::memcpy(&descriptor, CMSG_DATA(header) + at, sizeof descriptor);
      descriptors.emplace_back(descriptor, "receive a descriptor");
    }
  }
  const bool lacks_descriptors = (envelope.message.msg_flags & MSG_CTRUNC) != 0;
  if (length == std::ssize(data) && !lacks_descriptors) return true;
  errno = lacks_descriptors ? EMFILE : EBADMSG;
  return false;
}

}  // namespace farside
