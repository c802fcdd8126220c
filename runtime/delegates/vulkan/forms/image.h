#pragma once

#include "runtime/delegates/vulkan/shaders/interface.h"
#include "runtime/kernels/spatial/window.h"

namespace bpte::vulkan {

// Throws kUnsupported if its positions do not fit 32 bits.
glsl::Axis axis_of(const WindowAxis& axis);

}  // namespace bpte::vulkan
