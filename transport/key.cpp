#include "transport/key.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <cerrno>

#include "runtime/core/error.h"
#include "transport/descriptor.h"

namespace bpte {
namespace {

constexpr size_t kShortestKey = 16;
constexpr size_t kLargestKeyFile = 4096;
constexpr std::string_view kIdentity = "bpte";
constexpr const char* kCipherName = "TLS_AES_128_GCM_SHA256";
constexpr std::array<unsigned char, 2> kCipherId{0x13, 0x01};

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view kBlanks = " \t\r\n";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

int key_slot() {
  static const int slot = SSL_CTX_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
  return slot;
}

// OpenSSL takes a pre-shared key in the form of a session, and frees it.
SSL_SESSION* new_session(SSL* connection) {
  const auto& key = *static_cast<const Key*>(SSL_CTX_get_ex_data(SSL_get_SSL_CTX(connection), key_slot()));
  const SSL_CIPHER* cipher = SSL_CIPHER_find(connection, kCipherId.data());
  SSL_SESSION* session = SSL_SESSION_new();
  if (session != nullptr && cipher != nullptr && SSL_SESSION_set1_master_key(session, key.data(), key.size()) == 1 &&
      SSL_SESSION_set_cipher(session, cipher) == 1 && SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) == 1) {
    return session;
  }
  SSL_SESSION_free(session);
  return nullptr;
}

int offer_key(SSL* connection, const EVP_MD* /*digest*/, const unsigned char** identity, size_t* identity_size,
              SSL_SESSION** session) {
  *identity = reinterpret_cast<const unsigned char*>(kIdentity.data());
  *identity_size = kIdentity.size();
  *session = new_session(connection);
  return *session != nullptr;
}

int find_key(SSL* connection, const unsigned char* identity, size_t identity_size, SSL_SESSION** session) {
  const bool known = std::string_view(reinterpret_cast<const char*>(identity), identity_size) == kIdentity;
  *session = known ? new_session(connection) : nullptr;
  return *session != nullptr;
}

}  // namespace

Key read_key_file(const std::string& path) {
  try {
    const InputFile file = InputFile::open(path);
    require(file.size <= kLargestKeyFile, "it has {} bytes, too many for a key", file.size);
    std::string contents(file.size, '\0');
    file.read(0, std::as_writable_bytes(std::span(contents)));
    const std::string_view text = trimmed(contents);
    require(std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; }),
            "a key is one line of plain ASCII text");
    require(text.size() >= kShortestKey, "a key needs at least {} characters, and this has {}", kShortestKey,
            text.size());
    Key key{};
    require(SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), key.data()) != nullptr,
            "OpenSSL has no SHA-256");
    return key;
  } catch (const Error& error) {
    throw error.within("key file " + path);
  }
}

bool create_key_file(const std::string& path) {
  std::array<unsigned char, 32> secret{};
  require(RAND_bytes(secret.data(), secret.size()) == 1, "OpenSSL has no random numbers for a key");
  const std::string text = fmt::format("{:02x}\n", fmt::join(secret, ""));
  const std::string what = "cannot create the key file " + path;
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!file && errno == EEXIST) return false;
  require_system(static_cast<bool>(file), what);
  write_all(file, std::as_bytes(std::span(text)), what);
  return true;
}

void use_pre_shared_key(SSL_CTX* context, const Key& key) {
  require(SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) == 1 &&
              SSL_CTX_set_ciphersuites(context, kCipherName) == 1 && SSL_CTX_set_num_tickets(context, 0) == 1 &&
              SSL_CTX_set_ex_data(context, key_slot(), const_cast<Key*>(&key)) == 1,
          "OpenSSL cannot do TLS 1.3 with {}", kCipherName);
  SSL_CTX_set_psk_use_session_callback(context, offer_key);
  SSL_CTX_set_psk_find_session_callback(context, find_key);
}

}  // namespace bpte
