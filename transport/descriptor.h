#pragma once

#include <unistd.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/core/memory.h"

namespace bpte {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

using SharedDescriptor = std::shared_ptr<const Descriptor>;

// Throws Error with "WHAT: " and errno's text unless `succeeded`.
void require_system(bool succeeded, std::string_view what);

// A regular file, open for reading.
struct InputFile {
  SharedDescriptor descriptor;
  uint64_t size = 0;

  // Throws Error, whose message gives the cause but not the path.
  static InputFile open(const std::string& path);
  // Throws Error unless all of `into` can be filled.
  void read(uint64_t offset, std::span<std::byte> into) const;
};

// Throws Error, with `what` as require_system does.
void write_all(const Descriptor& file, Bytes bytes, std::string_view what);

}  // namespace bpte
