#pragma once

#include "runtime/graph/call.h"

// What torchao's affine quantisation operators share with their GPU forms.
namespace bpte {

// A tensor cut into equal blocks, each with its own scale and zero point.
class Blocks {
 public:
  // Throws unless the blocks tile the sizes.
  Blocks(const Dims& sizes, const Dims& block);

  // How many there are along each dimension.
  const Dims& counts() const { return counts_; }
  // With the dimensions that count blocks first, and those within a block after them. It must not be empty.
  Tensor split(const Tensor& tensor) const;
  // A contiguous tensor with an element for each block, as it broadcasts against split().
  Tensor spread(const Tensor& parameter) const;

 private:
  Dims block_;
  Dims counts_;
};

struct QuantizedRange {
  // From arguments `first` and `first` + 1, or where they are None from the dtype.
  QuantizedRange(const Call& call, int first, DType dtype);

  double low;
  double high;
};

// The arguments of torchao::choose_qparams_affine.
struct AffineChoice {
  enum class Mapping : uint8_t { kAsymmetric, kSymmetric, kSymmetricWithoutClipping };

  explicit AffineChoice(const Call& call);

  double symmetric_zero_point() const;

  Blocks blocks;
  QuantizedRange range;
  Mapping mapping;
  double least_scale;
};

}  // namespace bpte
