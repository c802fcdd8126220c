#version 450
// Reductions, softmax and normalisation along rows. A row belongs to one thread, or to a whole workgroup.

#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif

#include "common.glsl"
#include "unary.glsl"

layout(constant_id = 3) const bool kTogether = false;
layout(constant_id = 4) const bool kOfIntegers = false;
layout(constant_id = 5) const bool kHasWeight = false;
layout(constant_id = 6) const bool kHasBias = false;

layout(push_constant) uniform Parameters { RowParameters my; };
layout(binding = 0) writeonly buffer To { int to[]; };
layout(binding = 1) readonly buffer From { int from[]; };
layout(binding = 2) readonly buffer Weight { float weight[]; };
layout(binding = 3) readonly buffer Bias { float bias[]; };

const int kLowest = -0x7FFFFFFF - 1;
const int kHighest = 0x7FFFFFFF;

const int kRealSum = 0, kIntegerSum = 1, kLargest = 2;

int fold(int how, int a, int b) {
  if (how == kRealSum) return floatBitsToInt(intBitsToFloat(a) + intBitsToFloat(b));
  return how == kIntegerSum ? a + b : max(a, b);
}

shared int parts[gl_WorkGroupSize.x];

// Folds the words of all the threads that share a row, and gives each of them the result.
int fold_across(int how, int word) {
  if (!kTogether) return word;
#ifdef SUBGROUPS
  if (how == kRealSum) word = floatBitsToInt(subgroupAdd(intBitsToFloat(word)));
  if (how == kIntegerSum) word = subgroupAdd(word);
  if (how == kLargest) word = subgroupMax(word);
  if (subgroupElect()) parts[gl_SubgroupID] = word;
  barrier();
  word = parts[0];
  for (uint i = 1u; i < gl_NumSubgroups; ++i) word = fold(how, word, parts[i]);
#else
  const uint lane = gl_LocalInvocationID.x;
  parts[lane] = word;
  barrier();
  [[unroll]] for (uint reach = gl_WorkGroupSize.x / 2u; reach > 0u; reach /= 2u) {
    if (lane < reach) parts[lane] = fold(how, parts[lane], parts[lane + reach]);
    barrier();
  }
  word = parts[0];
#endif
  barrier();
  return word;
}

float sum_across(float x) { return intBitsToFloat(fold_across(kRealSum, floatBitsToInt(x))); }

int from_start;
int to_start;

#define EACH(i, width) \
  for (int i = kTogether ? int(gl_LocalInvocationID.x) : 0; i < width; i += kTogether ? int(gl_WorkGroupSize.x) : 1)

int word_at(int i) { return from[from_start + i * my.from.step]; }
float real_at(int i) { return kOfIntegers ? float(word_at(i)) : intBitsToFloat(word_at(i)); }
void store(int i, float x) { to[to_start + i * my.to.step] = result_word(x); }

// Makes the bits of a float order as integers do, and undoes that.
int flip_negative(int word) { return word < 0 ? word ^ kHighest : word; }

// The element that is wanted has the largest key. A NaN beats all, and the two zeros tie.
int key_at(int i, bool least) {
  const int word = word_at(i);
  const int key = kOfIntegers ? word : word == kLowest ? 0 : flip_negative(word);
  return !kOfIntegers && is_nan(intBitsToFloat(word)) ? kHighest : least ? ~key : key;
}

int best_key(int width, bool least) {
  int best = kLowest;
  EACH(i, width) best = max(best, key_at(i, least));
  return fold_across(kLargest, best);
}

float real_of_key(int key, bool least) { return intBitsToFloat(flip_negative(least ? ~key : key)); }

float sum() {
  float total = 0.0;
  EACH(i, my.width) total += real_at(i);
  return sum_across(total);
}

float inverse_deviation(float mean) {
  float squares = 0.0;
  EACH(i, my.width) {
    const float distance = real_at(i) - mean;
    squares += distance * distance;
  }
  return inverse_root(sum_across(squares) / float(my.width) + my.epsilon);
}

int reduce() {
  const bool least = kFunction == kRowMin || kFunction == kRowArgMin;
  if (kFunction == kRowMax || kFunction == kRowMin) {
    const int key = best_key(my.width, least);
    return kOfIntegers ? result_word(least ? ~key : key) : result_word(real_of_key(key, least));
  }
  if (kFunction == kRowArgMax || kFunction == kRowArgMin) {
    int best = kLowest;
    int position = my.width;
    EACH(i, my.width) {
      const int key = key_at(i, least);
      if (key > best || position == my.width) position = i;
      best = max(best, key);
    }
    return result_word(-fold_across(kLargest, best == fold_across(kLargest, best) ? -position : kLowest));
  }
  if (kFunction == kRowAny || (kFunction == kRowSum && kOfIntegers && kResult >= kAsI32)) {
    int total = 0;
    EACH(i, my.width) total += kFunction == kRowAny ? int(real_at(i) != 0.0) : word_at(i);
    total = fold_across(kIntegerSum, total);
    return result_word(kFunction == kRowAny ? min(total, 1) : total);
  }
  if (kFunction == kRowSum) return result_word(sum());
  const float mean = sum() / float(my.width);
  return result_word(kFunction == kRowMean ? mean : inverse_deviation(mean));
}

void softmax(int width) {
  const float largest = real_of_key(best_key(width, false), false);
  float total = 0.0;
  EACH(i, width) total += exponential(real_at(i) - largest);
  total = sum_across(total);
  const int seen = kFunction == kRowAttend && largest == -INFINITY ? 0 : width;
  const float log_total = logarithm2(total) * 0.69314718056;
  EACH(i, my.width) {
    const float shifted = real_at(i) - largest;
    store(i, i >= seen ? 0.0 : kFunction == kRowLogSoftmax ? shifted - log_total : exponential(shifted) / total);
  }
}

void standardize() {
  const float mean = kFunction == kRowLayerNorm ? sum() / float(my.width) : 0.0;
  const float scale = inverse_deviation(mean);
  EACH(i, my.width) {
    float x = (real_at(i) - mean) * scale;
    if (kHasWeight) x *= weight[my.weight_offset + i];
    if (kHasBias) x += bias[my.bias_offset + i];
    store(i, x);
  }
}

void main() {
  const int row = kTogether ? group_index() : thread_index();
  if (row >= my.count) return;
  int index = row;
  ivec2 at = ivec2(my.to.offset, my.from.offset);
  [[unroll]] for (int d = 0; d < kRowRank - 1; ++d) {
    at += peel(index, my.sizes[d]) * ivec2(my.to.strides[d], my.from.strides[d]);
  }
  at += index * ivec2(my.to.strides[kRowRank - 1], my.from.strides[kRowRank - 1]);
  to_start = at.x;
  from_start = at.y;

  if (kFunction < kRowSoftmax) {
    const int word = reduce();
    if (!kTogether || gl_LocalInvocationID.x == 0u) to[to_start] = word;
  } else if (kFunction < kRowLayerNorm) {
    softmax(kFunction == kRowAttend ? clamp(my.visible + row % my.period, 0, my.width) : my.width);
  } else {
    standardize();
  }
}
