#include "runtime/delegates/vulkan/forms/map.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "runtime/core/error.h"
#include "runtime/core/loop_nest.h"

namespace bpte::vulkan {
namespace {

// The result, then a, b and c. One that is a number has strides of zero.
using Tensors = std::array<Tensor, 4>;

int32_t word_of(const Scalar& number, bool as_integer) {
  if (!as_integer) return std::bit_cast<int32_t>(static_cast<float>(number.real()));
  using Word = std::numeric_limits<int32_t>;
  return static_cast<int32_t>(std::clamp<double>(number.real(), Word::min(), Word::max()));
}

class Mapper {
 public:
  Mapper(Encoder& encoder, const Map& work) : encoder_(encoder), work_(work), operands_{&work.a, &work.b, &work.c} {}

  // In pieces, if the tensors have too many dimensions or are too large for their bindings.
  void add(Tensors tensors) {
    merge_dimensions(tensors);
    const Dims& sizes = tensors[0].sizes;
    if (sizes.size() > glsl::kMapRank) {
      const auto dim = static_cast<int>(std::ranges::min_element(sizes) - sizes.begin());
      for (int64_t i = 0; i < sizes[dim]; ++i) add(narrowed(tensors, dim, i, 1));
      return;
    }
    for (int i = 0; i < 4; ++i) {
      const Tensor& tensor = tensors[i];
      if (!is_bound(i) || encoder_.fits(Encoder::extent_of(reach(i, tensor))) || Encoder::extent_of(tensor) == 1)
        continue;
      const auto span = [&](int64_t d) { return (sizes[d] - 1) * std::abs(tensor.strides[d]); };
      const auto dim = static_cast<int>(std::ranges::max(Dims::iota(sizes.size()), {}, span));
      add(narrowed(tensors, dim, 0, sizes[dim] / 2));
      return add(narrowed(tensors, dim, sizes[dim] / 2, sizes[dim] - sizes[dim] / 2));
    }
    dispatch(tensors);
  }

 private:
  static Tensors narrowed(Tensors tensors, int dim, int64_t start, int64_t length) {
    for (Tensor& tensor : tensors) tensor = tensor.narrowed(dim, start, length);
    return tensors;
  }

  int32_t source_of(int i) const {
    const Operand& operand = *operands_[i - 1];
    return !operand.tensor                      ? glsl::kNumber
           : operand.is_counter                 ? glsl::kCounter
           : is_floating(operand.tensor->dtype) ? glsl::kReals
                                                : glsl::kIntegers;
  }

  bool is_bound(int i) const { return i == 0 || source_of(i) == glsl::kReals || source_of(i) == glsl::kIntegers; }

  // All that the shader may touch through tensor i.
  Tensor reach(int i, Tensor tensor) const {
    if (i != 1 || work_.function != glsl::kGather) return tensor;
    tensor.sizes.push_back(work_.q.integer());
    tensor.strides.push_back(work_.p.integer());
    return tensor;
  }

  void dispatch(const Tensors& tensors) {
    const Tensor& to = tensors[0];
    // Few ranks mean few pipelines.
    const int rank = to.rank() <= 3 ? to.rank() : glsl::kMapRank;
    Dispatch dispatch{{Shader::kMap,
                       kGroupSize,
                       result_kind(to.dtype),
                       work_.function,
                       {rank, work_.in_integers, source_of(1), source_of(2), source_of(3)}}};
    glsl::MapParameters parameters{.count = static_cast<int32_t>(to.numel()),
                                   .p = word_of(work_.p, work_.in_integers),
                                   .q = word_of(work_.q, work_.in_integers)};
    const std::array strided{&parameters.to, &parameters.a, &parameters.b, &parameters.c};
    for (int i = 0; i < 4; ++i) {
      if (is_bound(i)) {
        strided[i]->offset = encoder_.bind(dispatch, i, reach(i, tensors[i]));
      } else if (const Operand& operand = *operands_[i - 1]; operand.is_counter) {
        strided[i]->offset = static_cast<int32_t>(operand.number.integer() + Encoder::offset_of(tensors[i]));
      } else {
        strided[i]->offset = word_of(operand.number, work_.in_integers);
      }
      std::ranges::reverse_copy(tensors[i].strides, strided[i]->strides);
    }
    for (int d = 0; d < std::min(to.rank(), glsl::kMapRank - 1); ++d)
      parameters.sizes[d] = static_cast<int32_t>(to.sizes[to.rank() - 1 - d]);
    dispatch.set_parameters(parameters);
    encoder_.add(std::move(dispatch), to.numel(), 0);
  }

  Encoder& encoder_;
  const Map& work_;
  std::array<const Operand*, 3> operands_;
};

}  // namespace

Operand counter(Encoder& encoder, int rank, int dim, int64_t count, int64_t first, int64_t step) {
  Dims sizes = Dims::filled(rank, 1);
  sizes[dim] = count;
  Operand result(encoder.allocate(DType::kI32, sizes));
  result.tensor->strides[dim] = step;
  result.number = Scalar(first);
  result.is_counter = true;
  return result;
}

void map(Encoder& encoder, const Tensor& to, const Map& work) {
  if (to.numel() == 0) return;
  const auto tensor_of = [&](const Operand& operand) {
    return (operand.tensor ? encoder.resident(*operand.tensor) : Tensor()).expanded(to.sizes);
  };
  Mapper(encoder, work).add({to, tensor_of(work.a), tensor_of(work.b), tensor_of(work.c)});
}

Tensor compute(Encoder& encoder, DType dtype, const Map& work) {
  Dims sizes;
  for (const Operand* operand : {&work.a, &work.b, &work.c}) {
    if (operand->tensor) sizes = broadcast_sizes(sizes, operand->tensor->sizes);
  }
  Dims order = Dims::iota(sizes.size());
  for (const Operand* operand : {&work.c, &work.b, &work.a}) {
    if (operand->tensor && operand->tensor->sizes == sizes && Encoder::is_resident(*operand->tensor))
      order = order_of(*operand->tensor);
  }
  Tensor result = encoder.allocate(dtype, sizes, order);
  map(encoder, result, work);
  return result;
}

void assign(Encoder& encoder, const Tensor& to, const Operand& from) {
  const DType dtype = from.tensor ? from.tensor->dtype : from.number.is_real() ? DType::kF32 : to.dtype;
  map(encoder, to, {.a = from, .in_integers = is_integral(dtype)});
}

Tensor copy_of(Encoder& encoder, const Tensor& tensor) {
  Tensor result = encoder.allocate(tensor.dtype, tensor.sizes);
  assign(encoder, result, tensor);
  return result;
}

Tensor reshape(Encoder& encoder, const Tensor& tensor, const Dims& sizes) {
  const std::optional<Tensor> view = tensor.reshaped(sizes);
  return view ? *view : Tensor::contiguous(tensor.dtype, sizes, copy_of(encoder, tensor).data);
}

Tensor dense_reals(Encoder& encoder, const Tensor& tensor) {
  Tensor resident = encoder.resident(tensor);
  if (resident.is_contiguous() && is_floating(resident.dtype)) return resident;
  Tensor result = encoder.allocate(DType::kF32, tensor.sizes);
  assign(encoder, result, resident);
  return result;
}

void watch(Encoder& encoder, const Tensor& tensor, int64_t low, int64_t high, bool inside,
           std::function<void(int64_t)> raise) {
  // The binding is rounded up to a quad, so it has the second word too.
  const Tensor alarm = encoder.add_alarm(std::move(raise)).selected(0, 0);
  map(encoder, alarm.expanded(tensor.sizes),
      {inside ? glsl::kFindInside : glsl::kFindOutside, tensor, {}, {}, Scalar(low), Scalar(high), true});
}

Dims order_of(const Tensor& tensor) {
  return tensor.is_contiguous() || !tensor.is_dense() ? Dims::iota(tensor.rank()) : tensor.memory_order();
}

int32_t result_kind(DType dtype) {
  constexpr std::array kInOrder{DType::kF32, DType::kF16, DType::kI32, DType::kI8, DType::kU8, DType::kBool};
  return static_cast<int32_t>(std::ranges::find(kInOrder, dtype) - kInOrder.begin());
}

}  // namespace bpte::vulkan
