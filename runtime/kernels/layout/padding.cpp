#include <algorithm>

#include "runtime/core/copy.h"
#include "runtime/kernels/layout/moving.h"

namespace bpte {
namespace {

enum class Mode : uint8_t { kConstant, kReflect, kReplicate };

// The list holds (before, after) pairs from the last dimension back. A negative amount crops.
int64_t amount(const Call& call, int dim, bool after) {
  const int position = 2 * (call.tensor(0).rank() - 1 - dim) + static_cast<int>(after);
  return position < call.list_size(1) ? call.item(1, position).scalar.integer() : 0;
}

template <Mode kMode>
void pad_shape(const Call& call) {
  constexpr int64_t kLargest = int64_t{1} << 40;
  Dims sizes = call.tensor(0).sizes;
  require(call.list_size(1) % 2 == 0 && call.list_size(1) <= 2 * sizes.size(), "{} paddings do not fit shape {}",
          call.list_size(1), sizes);
  for (int d = 0; d < sizes.size(); ++d) {
    const int64_t before = amount(call, d, false);
    const int64_t after = amount(call, d, true);
    const int64_t most = std::max(before, after);
    const bool has_source = kMode == Mode::kConstant || most <= 0 || sizes[d] > (kMode == Mode::kReflect ? most : 0);
    require(has_source && most < kLargest && std::min(before, after) > -kLargest,
            "padding ({}, {}) does not fit dim {} of size {}", before, after, d, sizes[d]);
    sizes[d] += before + after;
  }
  call.resize(sizes);
}

// Cuts dimension `dim` of the output into the parts before, over and after the input, and goes on with each.
template <Mode kMode>
void pad_from(const Call& call, int dim, const Tensor& to, const Tensor& from, Copier copier) {
  if (dim == to.rank()) return copier(to, from);
  const int64_t before = amount(call, dim, false);
  const int64_t size = from.sizes[dim];
  const int64_t start = std::clamp<int64_t>(before, 0, to.sizes[dim]);
  const int64_t end = std::clamp<int64_t>(before + size, 0, to.sizes[dim]);
  const auto part = [&](int64_t first, int64_t last, int64_t source, int64_t step) {
    if (first == last) return;
    const Tensor target = to.narrowed(dim, first, last - first);
    if (kMode == Mode::kConstant && step != 1) return fill(target, call.scalar(2));
    pad_from<kMode>(call, dim + 1, target, from.narrowed(dim, source, last - first, step), copier);
  };
  constexpr bool kReflects = kMode == Mode::kReflect;
  part(0, start, kReflects ? before : 0, kReflects ? -1 : 0);
  part(start, end, start - before, 1);
  part(end, to.sizes[dim], kReflects ? 2 * (size - 1) - (end - before) : size - 1, kReflects ? -1 : 0);
}

template <Mode kMode>
Operator padding(std::string_view name) {
  return moving(
      name,
      kMode == Mode::kConstant ? "Tensor self, int[] pad, Scalar value -> Tensor"
                               : "Tensor self, int[] padding -> Tensor",
      pad_shape<kMode>,
      [](const Call& call, Copier copier) { pad_from<kMode>(call, 0, call.output(), call.tensor(0), copier); },
      kKeepsLayout);
}

}  // namespace

void add_padding_operators(OperatorTable& table) {
  table.push_back(padding<Mode::kConstant>("aten::constant_pad_nd.out"));
  for (const char* name : {"aten::reflection_pad1d.out", "aten::reflection_pad2d.out", "aten::reflection_pad3d.out"}) {
    table.push_back(padding<Mode::kReflect>(name));
  }
  for (const char* name :
       {"aten::replication_pad1d.out", "aten::replication_pad2d.out", "aten::replication_pad3d.out"}) {
    table.push_back(padding<Mode::kReplicate>(name));
  }
}

}  // namespace bpte
