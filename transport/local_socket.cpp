#include "transport/local_socket.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "runtime/core/error.h"

namespace bpte {
namespace {

constexpr size_t kMostQueuedDescriptors = 4 * kMostDescriptorsPerWrite;

// One buffer and room for its descriptors, as sendmsg and recvmsg want them.
struct Envelope {
  iovec data;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kMostDescriptorsPerWrite * sizeof(int))> control{};
  msghdr header{};

  Envelope(Bytes bytes, size_t descriptor_count) : data{const_cast<std::byte*>(bytes.data()), bytes.size()} {
    header.msg_iov = &data;
    header.msg_iovlen = 1;
    header.msg_control = descriptor_count > 0 ? control.data() : nullptr;
    header.msg_controllen = descriptor_count > 0 ? CMSG_SPACE(descriptor_count * sizeof(int)) : 0;
  }
};

}  // namespace

ssize_t DescriptorQueue::receive(int socket, std::span<std::byte> into) {
  Envelope envelope(into, kMostDescriptorsPerWrite);
  const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC));
  if (count < 0) return count;
  for (cmsghdr* part = CMSG_FIRSTHDR(&envelope.header); part != nullptr; part = CMSG_NXTHDR(&envelope.header, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (size_t offset = 0; CMSG_LEN(offset) < part->cmsg_len; offset += sizeof(int)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(part) + offset, sizeof number);
      queue_.emplace_back(number);
    }
  }
  // With one lost, every later message would get another's file.
  if ((envelope.header.msg_flags & MSG_CTRUNC) != 0 || queue_.size() > kMostQueuedDescriptors) {
    errno = EMFILE;
    return -1;
  }
  return count;
}

Descriptor DescriptorQueue::take() {
  verify(!queue_.empty(), "a message lacks its attached file");
  Descriptor result = std::move(queue_.front());
  queue_.pop_front();
  return result;
}

ssize_t send_with_descriptors(int socket, Bytes bytes, std::span<const SharedDescriptor> descriptors) {
  require(descriptors.size() <= kMostDescriptorsPerWrite, "too many files for one message");
  Envelope envelope(bytes, descriptors.size());
  if (cmsghdr* part = CMSG_FIRSTHDR(&envelope.header)) {
    part->cmsg_level = SOL_SOCKET;
    part->cmsg_type = SCM_RIGHTS;
    part->cmsg_len = CMSG_LEN(descriptors.size() * sizeof(int));
    for (size_t i = 0; i < descriptors.size(); ++i) {
      const int number = descriptors[i]->get();
      std::memcpy(CMSG_DATA(part) + i * sizeof number, &number, sizeof number);
    }
  }
  return TEMP_FAILURE_RETRY(sendmsg(socket, &envelope.header, MSG_NOSIGNAL));
}

std::pair<Descriptor, Descriptor> make_socket_pair() {
  std::array<int, 2> ends{};
  require_system(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0, "cannot make a socket pair");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace bpte
