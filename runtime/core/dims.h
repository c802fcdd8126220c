#pragma once

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <initializer_list>

namespace bpte {

// The file format's limit.
inline constexpr int kMaxRank = 16;

// Sizes, strides or an index: up to kMaxRank integers, held inline. Growing past that throws.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<int64_t> items) : Dims(items.begin(), items.end()) {}
  template <class Iterator>
  Dims(Iterator first, Iterator last) {
    for (; first != last; ++first) push_back(static_cast<int64_t>(*first));
  }
  static Dims filled(int size, int64_t item);
  // 0, 1, ..., size - 1.
  static Dims iota(int size);

  int size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t& operator[](int64_t i) { return items_[i]; }
  int64_t operator[](int64_t i) const { return items_[i]; }
  int64_t& back() { return items_[size_ - 1]; }
  int64_t back() const { return items_[size_ - 1]; }
  int64_t* begin() { return items_.data(); }
  int64_t* end() { return items_.data() + size_; }
  const int64_t* begin() const { return items_.data(); }
  const int64_t* end() const { return items_.data() + size_; }

  void push_back(int64_t item) {
    if (size_ == kMaxRank) overflow();
    items_[size_++] = item;
  }
  void insert(int position, int64_t item);
  void erase(int position);
  // Items [first, last).
  Dims slice(int first, int last) const { return {begin() + first, begin() + last}; }

  // Of items [first, last). Wraps on overflow: see checked_byte_count for sizes from outside.
  int64_t product(int first, int last) const {
    uint64_t result = 1;
    for (int i = first; i < last; ++i) result *= static_cast<uint64_t>(items_[i]);
    return static_cast<int64_t>(result);
  }
  int64_t product() const { return product(0, size_); }

  bool operator==(const Dims& other) const;

 private:
  [[noreturn]] static void overflow();

  int size_ = 0;
  std::array<int64_t, kMaxRank> items_{};
};

// Steps `index` to the next one within `sizes`, last dimension fastest. False once it has wrapped round to zeros.
inline bool advance(Dims& index, const Dims& sizes) {
  for (int d = sizes.size() - 1; d >= 0; --d) {
    if (++index[d] < sizes[d]) return true;
    index[d] = 0;
  }
  return false;
}

// The index of the element that is `position` steps from the first.
Dims unravel(int64_t position, const Dims& sizes);

}  // namespace bpte

// Prints as [2, 3].
template <>
struct fmt::formatter<bpte::Dims> : fmt::formatter<fmt::string_view> {
  fmt::appender format(const bpte::Dims& dims, fmt::format_context& context) const;
};
