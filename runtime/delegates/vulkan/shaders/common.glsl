#extension GL_EXT_control_flow_attributes : require

#include "interface.h"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int kResult = kAsF32;
layout(constant_id = 2) const int kFunction = 0;

#define INFINITY uintBitsToFloat(0x7F800000u)
#define NAN uintBitsToFloat(0x7FC00000u)

// A long dispatch is folded into two dimensions, because each one has a limit.
int group_index() { return int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x); }
int thread_index() { return group_index() * int(gl_WorkGroupSize.x) + int(gl_LocalInvocationID.x); }

// Takes the innermost coordinate off a flat index.
int peel(inout int index, int size) {
  const int outer = int(uint(index) / uint(size));
  const int inner = index - outer * size;
  index = outer;
  return inner;
}

// A driver may assume that floats are finite, so these look at the bits.
uint magnitude_bits(float x) { return floatBitsToUint(x) & 0x7FFFFFFFu; }
bool is_nan(float x) { return magnitude_bits(x) > 0x7F800000u; }
bool is_finite(float x) { return magnitude_bits(x) < 0x7F800000u; }
float with_sign_of(float magnitude, float x) {
  return uintBitsToFloat(magnitude_bits(magnitude) | (floatBitsToUint(x) & 0x80000000u));
}

// To nearest, ties to even. The rounding of packHalf2x16 is up to the driver.
float round_to_f16(float x) {
  const uint bits = magnitude_bits(x);
  const uint normal = (bits + 0xFFFu + (bits >> 13 & 1u)) & ~0x1FFFu;
  const float subnormal = roundEven(abs(x) * 16777216.0) * (1.0 / 16777216.0);
  const float rounded = bits < 0x38800000u ? subnormal : normal >= 0x47800000u ? INFINITY : uintBitsToFloat(normal);
  return is_nan(x) ? x : with_sign_of(rounded, x);
}

float narrowed(float x) { return kResult == kAsF16 ? round_to_f16(x) : x; }

int result_word(int x) {
  if (kResult == kAsF32 || kResult == kAsF16) return floatBitsToInt(narrowed(float(x)));
  if (kResult == kAsI8) return x << 24 >> 24;
  if (kResult == kAsU8) return x & 255;
  return kResult == kAsBool ? int(x != 0) : x;
}

int result_word(float x) {
  if (kResult == kAsF32 || kResult == kAsF16) return floatBitsToInt(narrowed(x));
  return kResult == kAsBool ? int(magnitude_bits(x) != 0u) : result_word(int(x));
}
