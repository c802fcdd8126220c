// The buffers and the last step of a matrix product or a convolution.

#include "common.glsl"
#include "unary.glsl"

layout(constant_id = 3) const bool kHasAddend = false;
// Every quad of the result and of the addend is whole and aligned.
layout(constant_id = 4) const bool kAligned = false;
layout(constant_id = 5) const int kTileRows = 1;

layout(push_constant) uniform Parameters { ProductParameters my; };
layout(binding = 0) writeonly buffer To { float to[]; };
layout(binding = 0) writeonly buffer ToQuads { vec4 to_quads[]; };
layout(binding = 3) readonly buffer Addend { float addend[]; };
layout(binding = 3) readonly buffer AddendQuads { vec4 addend_quads[]; };

#ifdef TEXELS
layout(binding = 1) uniform usamplerBuffer from;
layout(binding = 2) uniform usamplerBuffer weights;
vec4 input_quad(int i) { return uintBitsToFloat(texelFetch(from, i)); }
uvec4 weight_words(int i) { return texelFetch(weights, i); }
#else
layout(binding = 1) readonly buffer From { vec4 from[]; };
layout(binding = 2) readonly buffer Weights { uvec4 weights[]; };
vec4 input_quad(int i) { return from[i]; }
uvec4 weight_words(int i) { return weights[i]; }
#endif

vec4 weight_quad(int i) { return uintBitsToFloat(weight_words(i)); }

// Padding has a negative address.
vec4 padded_input_quad(int i) { return mix(input_quad(max(i, 0)), vec4(0.0), bvec4(i < 0)); }

float finished(float x) { return narrowed(unary(x, my.p, my.q)); }

// Adds the addend to four columns of the result, applies the activation and stores them.
void finish(int row_start, int column, vec4 sums) {
  const int at = row_start + column;
  if (kAligned) {
    if (kHasAddend) sums += addend_quads[(my.addend_offset + at) >> 2];
    to_quads[(my.to_offset + at) >> 2] = vec4(finished(sums.x), finished(sums.y), finished(sums.z), finished(sums.w));
    return;
  }
  for (int i = 0; i < min(4, my.columns - column); ++i, sums = sums.yzwx) {
    to[my.to_offset + at + i] = finished(kHasAddend ? sums.x + addend[my.addend_offset + at + i] : sums.x);
  }
}
