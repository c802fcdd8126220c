#include "runtime/kernels/vulkan/rotation.h"

#include "runtime/core/copy.h"
#include "runtime/kernels/pointwise/driver.h"
#include "runtime/kernels/staging.h"

namespace bpte {
namespace {

constexpr std::string_view kPairs = "et_vk::rotate_pairs";
constexpr std::string_view kHalves = "et_vk::rotate_halves";
constexpr std::string_view kInterleaved = "et_vk::rotate_interleaved";

// The last dimension as (2, half) or as (half, 2).
Tensor paired(Tensor tensor, bool halves) {
  const int64_t half = tensor.sizes.back() / 2;
  const int64_t stride = tensor.strides.back();
  tensor.sizes.back() = halves ? 2 : half;
  tensor.strides.back() *= halves ? half : 2;
  tensor.sizes.push_back(halves ? half : 2);
  tensor.strides.push_back(stride);
  return tensor;
}

// The rows of a table for the positions of `input`, as [positions, heads, channels].
Tensor table_rows(const Tensor& table, const Tensor& input, int64_t start) {
  require(input.rank() == 4 && (table.rank() == 2 || table.rank() == 3) && start >= 0 &&
              start <= table.sizes[0] - input.sizes[1],
          "a table of shape {} from position {} does not fit shape {}", table.sizes, start, input.sizes);
  const Tensor rows = table.narrowed(0, start, input.sizes[1]);
  return table.rank() == 2 ? rows.unsqueezed(1) : rows;
}

void rotation_shape(const Call& call) {
  require_floating(call.output());
  shape_like_input(call);
  const auto dense = [&](int i) { return Tensor::contiguous(DType::kF32, call.tensor(i).sizes); };
  const Rotation checked(call, dense(0), dense(1), dense(sine_argument(call)), dense(0));
}

void rotate(const Call& call) {
  const Input<float> cosines(call.tensor(1)), sines(call.tensor(sine_argument(call)));
  const Rotation r(call, call.tensor(0), cosines.tensor(), sines.tensor(), call.output());
  static constexpr std::array<float, 2> kSigns{-1, 1};
  Dims sign_sizes = Dims::filled(r.to.rank(), 1);
  sign_sizes[r.pair_dim] = 2;
  map_elements(math<5, kReals>([](auto x, auto cos, auto y, auto sin, auto sign) { return x * cos + y * sin * sign; }),
               DType::kF32, r.to,
               std::array{r.from, r.cos, r.partner, r.sin, Tensor::contiguous(DType::kF32, sign_sizes, kSigns.data())},
               false);
  plain_copy(r.rest_to, r.rest_from);
}

}  // namespace

int sine_argument(const Call& call) { return call.node().op->name == kInterleaved ? 1 : 2; }

Rotation::Rotation(const Call& call, const Tensor& input, Tensor cos_table, Tensor sin_table, const Tensor& output) {
  const std::string_view name = call.node().op->name;
  const bool halves = name == kHalves;
  require(input.rank() >= 3, "shape {} has no positions and channels", input.sizes);
  const int last = input.rank() - 1;
  int64_t width = input.sizes[last];
  if (name == kInterleaved) {
    require(input.rank() == 3 && cos_table.numel() == input.sizes[1] * width,
            "a table of shape {} does not fit shape {}", cos_table.sizes, input.sizes);
    const Tensor pairs = Tensor::contiguous(cos_table.dtype, {input.sizes[1], width / 2, 2}, cos_table.data);
    cos_table = pairs.narrowed(2, 0, 1);
    sin_table = pairs.narrowed(2, 1, 1);
  } else {
    for (Tensor* table : {&cos_table, &sin_table}) {
      *table = table_rows(*table, input, call.integer(3));
      if (halves) width = table->sizes.back();
      *table = halves ? paired(*table, true) : table->unsqueezed(3);
    }
  }
  require(width % 2 == 0 && width <= input.sizes[last], "{} of the channels of shape {} cannot be paired", width,
          input.sizes);
  to = paired(output.narrowed(last, 0, width), halves);
  from = paired(input.narrowed(last, 0, width), halves);
  pair_dim = halves ? last : last + 1;
  partner = from.narrowed(pair_dim, 1, 2, -1);
  cos = cos_table.expanded(to.sizes);
  sin = sin_table.expanded(to.sizes);
  rest_to = output.narrowed(last, width, input.sizes[last] - width);
  rest_from = input.narrowed(last, width, input.sizes[last] - width);
}

void add_rotation_operators(OperatorTable& table) {
  constexpr std::string_view kTwoTables = "Tensor input, Tensor cos, Tensor sin, int start_pos -> Tensor";
  table.push_back({kPairs, kTwoTables, rotation_shape, rotate, nullptr, kInternal});
  table.push_back({kHalves, kTwoTables, rotation_shape, rotate, nullptr, kInternal});
  table.push_back({kInterleaved, "Tensor input, Tensor table -> Tensor", rotation_shape, rotate, nullptr, kInternal});
}

}  // namespace bpte
