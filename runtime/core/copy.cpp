#include "runtime/core/copy.h"

#include <algorithm>
#include <cstring>

#include "runtime/core/convert.h"
#include "runtime/core/loop_nest.h"
#include "runtime/core/threads.h"
#include "runtime/simd/transpose.h"

namespace bpte {
namespace {

using Pair = std::array<Tensor, 2>;

constexpr int64_t kTile = 64;

// Copies 4-byte elements where the source runs along `across` and the destination along its last dimension.
void copy_transposed(const Pair& pair, int across) {
  const int last = pair[0].rank() - 1;
  const int64_t rows = pair[0].sizes[across];
  const int64_t columns = pair[0].sizes[last];
  // A thin matrix gets long tiles, so that each holds about as much work as a square one.
  const int64_t tile_rows = std::max(kTile, kTile * kTile / columns);
  const int64_t tile_columns = std::max(kTile, kTile * kTile / rows);
  Dims tiles = pair[0].sizes;
  tiles[across] = (rows + tile_rows - 1) / tile_rows;
  tiles[last] = (columns + tile_columns - 1) / tile_columns;
  const int64_t cost = std::min(rows, tile_rows) * std::min(columns, tile_columns);
  parallel_for(tiles.product(), cost, [&](int64_t begin, int64_t end) {
    Dims tile = unravel(begin, tiles);
    for (int64_t i = begin; i < end; ++i, advance(tile, tiles)) {
      Dims corner = tile;
      corner[across] *= tile_rows;
      corner[last] *= tile_columns;
      simd::transpose(pair[0].as<float>() + pair[0].offset_of(corner), pair[0].strides[across],
                      pair[1].as<float>() + pair[1].offset_of(corner), pair[1].strides[last],
                      std::min(tile_rows, rows - corner[across]), std::min(tile_columns, columns - corner[last]));
    }
  });
}

void copy_runs(const Pair& pair) {
  const Tensor& to = pair[0];
  const Tensor& from = pair[1];
  const auto to_size = static_cast<int64_t>(size_of(to.dtype));
  const auto from_size = static_cast<int64_t>(size_of(from.dtype));
  const bool same_bytes = to.dtype == from.dtype && to.strides.back() == 1 && from.strides.back() == 1;
  const Converter convert = same_bytes ? nullptr : converter(to.dtype, from.dtype);
  parallel_for(to.numel(), 1, [&](int64_t begin, int64_t end) {
    for_each_run<2>(pair, begin, end, [&](const auto& offsets, int64_t length) {
      std::byte* target = to.data + offsets[0] * to_size;
      const std::byte* source = from.data + offsets[1] * from_size;
      if (same_bytes) {
        std::memmove(target, source, static_cast<size_t>(length * to_size));
      } else {
        convert(target, to.strides.back(), source, from.strides.back(), length);
      }
    });
  });
}

}  // namespace

void copy(const Tensor& to, const Tensor& from) {
  Pair pair{to, from.expanded(to.sizes)};
  if (to.numel() == 0) return;
  merge_dimensions(pair);
  const Dims& strides = pair[1].strides;
  const int across = static_cast<int>(std::ranges::find(strides, 1) - strides.begin());
  const bool transposes = across < strides.size() - 1 && strides.back() > 1 && pair[0].strides.back() == 1;
  if (transposes && to.dtype == from.dtype && size_of(to.dtype) == 4) return copy_transposed(pair, across);
  copy_runs(pair);
}

void plain_copy(const Tensor& to, const Tensor& from) {
  const Tensor source = from.expanded(to.sizes);
  if (to.numel() == 0) return;
  const Converter convert = plain_converter(to.dtype, from.dtype);
  Dims index = Dims::filled(to.rank(), 0);
  do {
    convert(to.data + to.offset_of(index) * static_cast<int64_t>(size_of(to.dtype)), 0,
            source.data + source.offset_of(index) * static_cast<int64_t>(size_of(from.dtype)), 0, 1);
  } while (advance(index, to.sizes));
}

void store_scalar(const Tensor& to, const Scalar& value) {
  const double real = value.real();
  const int64_t integer = value.integer();
  const void* source = value.is_real() ? static_cast<const void*>(&real) : &integer;
  plain_converter(to.dtype, value.is_real() ? DType::kF64 : DType::kI64)(to.data, 0, source, 0, 1);
}

void fill(const Tensor& to, const Scalar& value) {
  alignas(16) std::array<std::byte, 16> element{};
  const Tensor source = Tensor::contiguous(to.dtype, {}, element.data());
  store_scalar(source, value);
  copy(to, source);
}

Scalar first_element(const Tensor& tensor) {
  if (!is_integral(tensor.dtype)) {
    double real = 0;
    plain_converter(DType::kF64, tensor.dtype)(&real, 0, tensor.data, 0, 1);
    return Scalar(real);
  }
  int64_t integer = 0;
  plain_converter(DType::kI64, tensor.dtype)(&integer, 0, tensor.data, 0, 1);
  return tensor.dtype == DType::kBool ? Scalar(integer != 0) : Scalar(integer);
}

}  // namespace bpte
