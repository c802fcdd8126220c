#include "runtime/kernels/linear/epilogue.h"

#include "runtime/core/scratch.h"
#include "runtime/kernels/pointwise/driver.h"

namespace bpte {

Epilogue::Epilogue(const Call& call) : clamps(call.node().op->has(kInternal)) {
  if (!clamps) return;
  min = static_cast<float>(call.real(call.input_count() - 2));
  max = static_cast<float>(call.real(call.input_count() - 1));
}

void Epilogue::apply(const Tensor& out, bool tuned) const {
  if (!clamps) return;
  const ScratchArray<float> bounds(2);
  bounds[0] = min;
  bounds[1] = max;
  const std::array operands{out, Tensor::contiguous(DType::kF32, {}, &bounds[0]),
                            Tensor::contiguous(DType::kF32, {}, &bounds[1])};
  map_elements(kClampMath, DType::kF32, out, operands, tuned);
}

}  // namespace bpte
