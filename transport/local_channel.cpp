#include <cerrno>
#include <cstring>

#include "transport/channel.h"
#include "transport/local_socket.h"

namespace bpte {
namespace {

class LocalChannel final : public Channel {
 public:
  LocalChannel(EventLoop& loop, Descriptor socket) : Channel(loop), socket_(loop, std::move(socket)) {}

  bool is_local() const override { return true; }
  Descriptor take_file() override { return files_.take(); }

 private:
  void open() override { opened(); }
  void shut() override { socket_.close(); }

  void read_some(std::span<std::byte> into) override {
    socket_.when_readable([this, self = shared_from_this(), into] {
      if (is_closed()) return;
      const ssize_t count = files_.receive(socket_.get(), into);
      if (count > 0) return received(count);
      if (count < 0 && errno == EAGAIN) return read_some(into);
      lose(count == 0 ? "the other side closed the connection" : std::strerror(errno));
    });
  }

  void write_all(const Batch& batch) override { write_rest(batch.bytes, batch.files); }

  void write_rest(Bytes bytes, std::span<const SharedDescriptor> files) {
    const ssize_t count = send_with_descriptors(socket_.get(), bytes, files);
    // The other side's last messages are still to be read, and the reader will then find that it has gone.
    if (count < 0 && (errno == EPIPE || errno == ECONNRESET) && !is_paused()) return;
    if (count < 0 && errno != EAGAIN) return lose(std::strerror(errno));
    if (count > 0) {
      bytes = bytes.subspan(count);
      files = {};
    }
    if (bytes.empty()) return written();
    socket_.when_writable([this, self = shared_from_this(), bytes, files] {
      if (!is_closed()) write_rest(bytes, files);
    });
  }

  WatchedSocket socket_;
  DescriptorQueue files_;
};

}  // namespace

std::shared_ptr<Channel> make_local_channel(EventLoop& loop, Descriptor socket) {
  return std::make_shared<LocalChannel>(loop, std::move(socket));
}

}  // namespace bpte
