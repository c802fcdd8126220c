#pragma once

#include <array>
#include <string>

struct ssl_ctx_st;

namespace bpte {

// The secret that both ends of a TCP connection prove: the SHA-256 of the key file's text.
using Key = std::array<unsigned char, 32>;

// Both throw Error.
Key read_key_file(const std::string& path);
// Writes a random key with mode 0600, unless the file exists. Returns whether it did.
bool create_key_file(const std::string& path);

// Restricts an OpenSSL context, of a client or a server, to TLS 1.3 with this pre-shared key, which must outlive it.
void use_pre_shared_key(ssl_ctx_st* context, const Key& key);

}  // namespace bpte
