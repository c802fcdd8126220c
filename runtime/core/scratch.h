#pragma once

#include <cstddef>
#include <cstdint>

namespace bpte {

// Temporary memory with unspecified contents, from buffers that each thread keeps, so that a repeated run allocates
// nothing. Aligned and padded as a Buffer is. Scratches must end in the reverse order of their making.
class Scratch {
 public:
  explicit Scratch(size_t size);
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::byte* data() const { return data_; }

  // Gives back the large buffers of the calling thread, which must hold no Scratch.
  static void trim();

 private:
  std::byte* data_;
};

template <class T>
class ScratchArray {
 public:
  explicit ScratchArray(int64_t count) : scratch_(static_cast<size_t>(count) * sizeof(T)), count_(count) {}

  T* data() const { return reinterpret_cast<T*>(scratch_.data()); }
  T& operator[](int64_t i) const { return data()[i]; }
  T* begin() const { return data(); }
  T* end() const { return data() + count_; }

 private:
  Scratch scratch_;
  int64_t count_;
};

}  // namespace bpte
