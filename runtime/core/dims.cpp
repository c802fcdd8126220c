#include "runtime/core/dims.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runtime/core/error.h"

namespace bpte {

Dims Dims::filled(int size, int64_t item) {
  Dims result;
  for (int i = 0; i < size; ++i) result.push_back(item);
  return result;
}

Dims Dims::iota(int size) {
  Dims result;
  for (int i = 0; i < size; ++i) result.push_back(i);
  return result;
}

void Dims::insert(int position, int64_t item) {
  push_back(item);
  std::rotate(begin() + position, end() - 1, end());
}

void Dims::erase(int position) {
  std::copy(begin() + position + 1, end(), begin() + position);
  --size_;
}

bool Dims::operator==(const Dims& other) const { return std::equal(begin(), end(), other.begin(), other.end()); }

void Dims::overflow() { fail(Fault::kRefused, "more than {} dimensions", kMaxRank); }

Dims unravel(int64_t position, const Dims& sizes) {
  Dims index = Dims::filled(sizes.size(), 0);
  for (int d = sizes.size() - 1; d >= 0 && position != 0; --d) {
    index[d] = position % sizes[d];
    position /= sizes[d];
  }
  return index;
}

}  // namespace bpte

fmt::appender fmt::formatter<bpte::Dims>::format(const bpte::Dims& dims, fmt::format_context& context) const {
  return fmt::format_to(context.out(), "[{}]", fmt::join(dims.begin(), dims.end(), ", "));
}
