#pragma once

#include <string>
#include <string_view>

// Operators go by different names in a .pte, an ETDump, an ETRecord and each delegate.
namespace bpte {

// "add.out" for "aten::add.out".
std::string_view without_namespace(std::string_view name);

// "add" for "aten::add.out" and "aten.add.Tensor".
std::string_view bare_name(std::string_view name);

// "maxpool2dwithindices" for "aten::max_pool2d_with_indices.out", "aten.max_pool2d_with_indices.default" and so on.
std::string operator_stem(std::string_view name);

// "convolution", "matrix product", "pooling" and the like; "other" for what is not known.
std::string_view operator_kind(std::string_view name);

inline constexpr std::string_view kConvolutionKind = "convolution";
inline constexpr std::string_view kProductKind = "matrix product";

}  // namespace bpte
