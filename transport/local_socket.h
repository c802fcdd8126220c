#pragma once

#include <sys/types.h>

#include <deque>
#include <span>
#include <utility>

#include "transport/descriptor.h"

// Reads and writes on a Unix socket that carry descriptors along. They return what recvmsg and sendmsg do.
namespace bpte {

inline constexpr size_t kMostDescriptorsPerWrite = 128;

// The descriptors that have arrived, in order. Each comes no later than the message that it belongs to.
class DescriptorQueue {
 public:
  ssize_t receive(int socket, std::span<std::byte> into);
  // Throws Error when there is none.
  Descriptor take();

 private:
  std::deque<Descriptor> queue_;
};

ssize_t send_with_descriptors(int socket, Bytes bytes, std::span<const SharedDescriptor> descriptors);

std::pair<Descriptor, Descriptor> make_socket_pair();

}  // namespace bpte
