#pragma once

#include "runtime/delegates/vulkan/forms/weights.h"

// The dispatches of matrix products and convolutions.
namespace bpte::vulkan {

struct Product {
  // [groups, rows, columns], with neighbouring columns next to each other. A convolution has a row for each pixel.
  Tensor to;
  // [groups, images, height, width, depth]. Without a window, each image is one row.
  Tensor from;
  Weights weights;
  int windowing = glsl::kNoWindow;
  glsl::Axis y{1, 1, 1, 1, 0, 1};
  glsl::Axis x{1, 1, 1, 1, 0, 1};
  // Each column reads the one position of the input's depth that has its index, and there is one group.
  bool is_depthwise = false;
};

void multiply(Encoder& encoder, Product product);

// a [batch, m, k] times b [batch, k, n], in a new contiguous tensor. A bias is [n].
Tensor multiply_matrices(Encoder& encoder, DType dtype, const Tensor& a, const Tensor& b, const Tensor* bias = nullptr);

// As compute(), but an activation or a sum is left to the product that makes its operand, where it can be.
Tensor compute_or_fuse(Encoder& encoder, DType dtype, const Map& work);

}  // namespace bpte::vulkan
