#pragma once

#include <optional>

#include "runtime/delegates/vulkan/encoder.h"
#include "runtime/delegates/vulkan/shaders/interface.h"

// Elementwise dispatches, from which most forms are made.
namespace bpte::vulkan {

// The size of a workgroup whose threads do not work together.
inline constexpr int32_t kGroupSize = 64;

// A tensor, a number, or a counter: a tensor whose elements are `number` plus their own offsets, and take no memory.
struct Operand {
  Operand() = default;
  Operand(const Tensor& given) : tensor(given) {}
  Operand(const Scalar& given) : number(given) {}
  Operand(double given) : number(given) {}
  Operand(const Value& given)
      : tensor(given.is_tensor() ? std::optional(given.tensor) : std::nullopt), number(given.scalar) {}

  std::optional<Tensor> tensor;
  Scalar number;
  bool is_counter = false;
};

// Counts from `first` by `step` along dimension `dim` of a tensor of `rank`, and broadcasts along the others.
Operand counter(Encoder& encoder, int rank, int dim, int64_t count, int64_t first = 0, int64_t step = 1);

// A function of shaders/interface.h with its operands and parameters.
struct Map {
  int function = glsl::kCopy;
  Operand a, b, c;
  Scalar p, q;
  bool in_integers = false;
};

// The operands broadcast to `to`.
void map(Encoder& encoder, const Tensor& to, const Map& work);
// The same into a new tensor, laid out as its largest operand is.
Tensor compute(Encoder& encoder, DType dtype, const Map& work);

// These convert to the dtype of `to`.
void assign(Encoder& encoder, const Tensor& to, const Operand& from);
// A new contiguous tensor.
Tensor copy_of(Encoder& encoder, const Tensor& tensor);
// A view if the strides allow one, and otherwise a copy.
Tensor reshape(Encoder& encoder, const Tensor& tensor, const Dims& sizes);
// Resident, contiguous and of reals.
Tensor dense_reals(Encoder& encoder, const Tensor& tensor);

// Calls raise(value) after the run if an integer of the tensor is outside [low, high], or with `inside` within it.
void watch(Encoder& encoder, const Tensor& tensor, int64_t low, int64_t high, bool inside,
           std::function<void(int64_t)> raise);

// Its memory order if it is dense, and otherwise the contiguous one.
Dims order_of(const Tensor& tensor);
// The kAs constant for a dtype.
int32_t result_kind(DType dtype);

}  // namespace bpte::vulkan
