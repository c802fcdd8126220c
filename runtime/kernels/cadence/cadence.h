#pragma once

#include <initializer_list>
#include <string>

#include "runtime/kernels/families.h"

// The operators of Cadence's exporter, emulated. Integer results follow upstream's generic C++ kernels bit for bit,
// so the float arithmetic here keeps their types and their order.
namespace bpte::cadence {

// Adds the row under each name, with "cadence::" in front. Those that upstream's kernel list lacks are marked so.
void add_rows(OperatorTable& table, std::initializer_list<std::string_view> names, Operator row);

// A row whose reference and tuned forms are one function.
Operator row_of(std::string_view signature, Kernel shape, void (*kernel)(const Call&, bool tuned));

// A parameter is a number in an operator's per-tensor form and a tensor in its other form. None is zero.
Scalar number(const Call& call, int argument);
inline float real32(const Call& call, int argument) { return static_cast<float>(number(call, argument).real()); }

// to[c] = the parameter for channel c. It must have one entry or `channels`.
void per_channel(const Call& call, int argument, int64_t channels, double* to);

// multiplier / 2^31 * 2^shift.
float rescaling(double multiplier, double shift);

// to = clamp(zero_point + round(from * factor)), to the range of its dtype. `factor` broadcasts.
void quantize(const Tensor& to, const Tensor& from, const Tensor& factor, int64_t zero_point, bool tuned);
void quantize(const Tensor& to, const Tensor& from, float factor, int64_t zero_point, bool tuned);
// to = (from - zero_point) * scale, in f32.
void dequantize(const Tensor& to, const Tensor& from, float scale, int64_t zero_point, bool tuned);

void add_elementwise_rows(OperatorTable& table);
void add_product_rows(OperatorTable& table);
void add_window_rows(OperatorTable& table);
void add_expansion_rows(OperatorTable& table);
void add_sequence_rows(OperatorTable& table);
void add_svd_rows(OperatorTable& table);
void add_box_rows(OperatorTable& table);

}  // namespace bpte::cadence
