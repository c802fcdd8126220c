#include "transport/sockets.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/write.hpp>

#include "runtime/core/error.h"

namespace bpte {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;
using Tcp = asio::ip::tcp;
using Local = asio::local::stream_protocol;

constexpr Seconds kPauseAfterFailedAccept{0.1};

void close_on_exec(int socket) { fcntl(socket, F_SETFD, FD_CLOEXEC); }

struct TlsSettings {
  explicit TlsSettings(const Key& secret) : key(secret) { use_pre_shared_key(context.native_handle(), key); }

  const Key key;
  asio::ssl::context context{asio::ssl::context::tls};
};

std::shared_ptr<TlsSettings> tls_settings(const std::optional<Key>& key) {
  require(key.has_value(), "TCP needs a key: give --key-file");
  return std::make_shared<TlsSettings>(*key);
}

Tcp::resolver::results_type resolve(EventLoop& loop, const Address& address) {
  error_code error;
  auto endpoints = Tcp::resolver(loop.context())
                       .resolve(address.host, std::to_string(address.port), Tcp::resolver::numeric_service, error);
  require(!error, "cannot find the host '{}': {}", address.host, error.message());
  return endpoints;
}

class TlsChannel final : public Channel {
 public:
  // With `endpoints` it is a client, which connects to one of them.
  TlsChannel(EventLoop& loop, Tcp::socket socket, std::shared_ptr<TlsSettings> settings,
             Tcp::resolver::results_type endpoints = {})
      : Channel(loop),
        settings_(std::move(settings)),
        stream_(std::move(socket), settings_->context),
        endpoints_(std::move(endpoints)) {}

 private:
  using Stream = asio::ssl::stream<Tcp::socket>;

  void open() override {
    if (endpoints_.empty()) return shake_hands(Stream::server);
    // No certificate is trusted, so a server that passes over the key and shows one is refused.
    stream_.set_verify_mode(asio::ssl::verify_peer);
    asio::async_connect(stream_.next_layer(), endpoints_,
                        [this, self = shared_from_this()](const error_code& error, const Tcp::endpoint& /*chosen*/) {
                          if (error) return lose("no daemon answers there: " + error.message());
                          shake_hands(Stream::client);
                        });
  }

  void shake_hands(Stream::handshake_type side) {
    tune_socket();
    stream_.async_handshake(side, [this, self = shared_from_this()](const error_code& error) {
      // OpenSSL counts a handshake on a pre-shared key as a resumed session.
      if (!error && SSL_session_reused(stream_.native_handle()) == 1) return opened();
      lose(fmt::format("the TLS handshake failed ({}): both sides must be bpte with the same key file",
                       error ? error.message() : "the key went unused"));
    });
  }

  // Keep-alive probes end an idle connection to a dead machine in half a minute.
  void tune_socket() {
    const int socket = stream_.next_layer().native_handle();
    const auto set = [&](int level, int option, int value) { setsockopt(socket, level, option, &value, sizeof value); };
    close_on_exec(socket);
    set(IPPROTO_TCP, TCP_NODELAY, 1);
    set(SOL_SOCKET, SO_KEEPALIVE, 1);
    set(IPPROTO_TCP, TCP_KEEPIDLE, 15);
    set(IPPROTO_TCP, TCP_KEEPINTVL, 5);
    set(IPPROTO_TCP, TCP_KEEPCNT, 3);
  }

  void read_some(std::span<std::byte> into) override {
    stream_.async_read_some(asio::buffer(into.data(), into.size()),
                            [this, self = shared_from_this()](const error_code& error, size_t count) {
                              error ? lose_by(error) : received(count);
                            });
  }

  void write_all(const Batch& batch) override {
    asio::async_write(stream_, asio::buffer(batch.bytes),
                      [this, self = shared_from_this()](const error_code& error, size_t /*count*/) {
                        error ? lose_by(error) : written();
                      });
  }

  void lose_by(const error_code& error) {
    const bool closed = error == asio::error::eof || error == asio::ssl::error::stream_truncated;
    lose(closed ? "the other side closed the connection" : error.message());
  }

  void shut() override {
    error_code ignored;
    stream_.next_layer().close(ignored);
  }

  std::shared_ptr<TlsSettings> settings_;
  Stream stream_;
  Tcp::resolver::results_type endpoints_;
};

std::shared_ptr<Channel> local_channel(EventLoop& loop, Local::socket socket) {
  close_on_exec(socket.native_handle());
  return make_local_channel(loop, Descriptor(socket.release()));
}

template <class Protocol>
class AcceptLoop : public Listener, public std::enable_shared_from_this<AcceptLoop<Protocol>> {
 public:
  using Socket = typename Protocol::socket;

  AcceptLoop(EventLoop& loop, const typename Protocol::endpoint& endpoint, Address address,
             std::function<void(Socket)> on_socket)
      : acceptor_(loop.context(), endpoint),
        pause_(loop),
        address_(std::move(address)),
        on_socket_(std::move(on_socket)) {
    close_on_exec(acceptor_.native_handle());
    if constexpr (std::is_same_v<Protocol, Tcp>) address_.port = acceptor_.local_endpoint().port();
  }

  ~AcceptLoop() override {
    if (address_.is_local()) unlink(address_.path.c_str());
  }

  const Address& address() const override { return address_; }

  void accept_next() {
    acceptor_.async_accept([this, weak = this->weak_from_this()](const error_code& error, Socket socket) {
      if (weak.expired()) return;
      // With no descriptors left, trying again at once would spin.
      if (error) return pause_.set(kPauseAfterFailedAccept, [this] { accept_next(); });
      accept_next();
      on_socket_(std::move(socket));
    });
  }

 private:
  typename Protocol::acceptor acceptor_;
  Timer pause_;
  Address address_;
  std::function<void(Socket)> on_socket_;
};

void remove_stale_socket(EventLoop& loop, const std::string& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISSOCK(status.st_mode)) return;
  error_code error;
  Local::socket(loop.context()).connect(Local::endpoint(path), error);
  if (error == asio::error::connection_refused) unlink(path.c_str());
}

class PrivateFiles {
 public:
  PrivateFiles() : previous_(umask(0177)) {}
  ~PrivateFiles() { umask(previous_); }

 private:
  mode_t previous_;
};

std::shared_ptr<Listener> listen_local(EventLoop& loop, const Address& address, Listener::OnAccept on_accept) {
  remove_stale_socket(loop, address.path);
  const PrivateFiles private_files;
  auto listener = std::make_shared<AcceptLoop<Local>>(loop, Local::endpoint(address.path), address,
                                                      [&loop, on_accept = std::move(on_accept)](Local::socket socket) {
                                                        on_accept(local_channel(loop, std::move(socket)), "local");
                                                      });
  listener->accept_next();
  return listener;
}

std::shared_ptr<Listener> listen_tcp(EventLoop& loop, const Address& address, const std::optional<Key>& key,
                                     Listener::OnAccept on_accept) {
  auto on_socket = [&loop, settings = tls_settings(key), on_accept = std::move(on_accept)](Tcp::socket socket) {
    error_code ignored;
    const Tcp::endpoint peer = socket.remote_endpoint(ignored);
    on_accept(std::make_shared<TlsChannel>(loop, std::move(socket), settings),
              Address{.host = peer.address().to_string(), .port = peer.port()}.text());
  };
  auto listener =
      std::make_shared<AcceptLoop<Tcp>>(loop, resolve(loop, address).begin()->endpoint(), address, on_socket);
  listener->accept_next();
  return listener;
}

}  // namespace

std::shared_ptr<Listener> listen(EventLoop& loop, const Address& address, const std::optional<Key>& key,
                                 Listener::OnAccept on_accept) {
  try {
    return address.is_local() ? listen_local(loop, address, std::move(on_accept))
                              : listen_tcp(loop, address, key, std::move(on_accept));
  } catch (const boost::system::system_error& error) {
    fail(Fault::kRefused, "cannot listen on {}: {}", address.text(), error.code().message());
  }
}

std::shared_ptr<Channel> connect(EventLoop& loop, const Address& address, const std::optional<Key>& key) {
  if (!address.is_local()) {
    auto settings = tls_settings(key);
    return std::make_shared<TlsChannel>(loop, Tcp::socket(loop.context()), settings, resolve(loop, address));
  }
  Local::socket socket(loop.context());
  error_code error;
  socket.connect(Local::endpoint(address.path), error);
  require(!error, "no daemon answers there: {}", error.message());
  return local_channel(loop, std::move(socket));
}

}  // namespace bpte
