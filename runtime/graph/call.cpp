#include "runtime/graph/call.h"

#include <algorithm>

namespace bpte {

Dims Call::integers(int i) const {
  Dims result;
  for (int k = 0; k < list_size(i); ++k) result.push_back(item(i, k).scalar.integer());
  return result;
}

Dims Call::integers(int i, int count) const {
  const Dims given = integers(i);
  require(given.size() == count || given.size() == 1, "argument {} is {} where {} integers are needed", i, given,
          count);
  return given.size() == count ? given : Dims::filled(count, given[0]);
}

int Call::dim(int i, int rank) const { return wrap_dim(integer(i), rank); }

int wrap_dim(int64_t dim, int rank) {
  const int count = std::max(rank, 1);
  require(dim >= -count && dim < count, "dim {} is out of range for a tensor of rank {}", dim, rank);
  return static_cast<int>(dim < 0 ? dim + count : dim);
}

}  // namespace bpte
