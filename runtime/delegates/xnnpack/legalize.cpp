#include <cmath>
#include <utility>

#include "runtime/core/copy.h"
#include "runtime/delegates/xnnpack/backend.h"
#include "runtime/delegates/xnnpack/nodes.h"

namespace bpte::xnnpack {
namespace {

using enum Form;

class Legalizer {
 public:
  Legalizer(Graph& graph, bool widen_f16) : graph_(graph), widen_f16_(widen_f16) {}

  void add(const Node& node) {
    const Call call(graph_, node);
    origin_ = node.origin;
    NodeSpec spec{call.value(kTensors).items,
                  node.outputs,
                  static_cast<uint32_t>(call.integer(kFlags)),
                  call.integers(kFirst),
                  call.integers(kSecond),
                  call.real(kFactor),
                  call.real(kMin),
                  call.real(kMax)};
    const NodeKind& kind = kind_of(call);
    if (!needs_f32(kind, spec)) return add_native(kind, spec, &node);

    const ValueId narrow_output = spec.outputs[0];
    for (ValueId& id : spec.tensors) id = is_narrow(id) ? widened(id) : id;
    if (is_narrow(narrow_output)) spec.outputs[0] = like(narrow_output, DType::kF32);
    add_native(kind, spec, nullptr);
    if (spec.outputs[0] != narrow_output) emit("xnnpack::Convert", {{spec.outputs[0]}, {narrow_output}});
  }

 private:
  const Value& value(ValueId id) const { return graph_.values[id]; }
  DType dtype(ValueId id) const { return value(id).tensor.dtype; }
  bool is_narrow(ValueId id) const { return dtype(id) == DType::kF16 || dtype(id) == DType::kBF16; }
  ValueId like(ValueId id, DType type) { return graph_.add_tensor(type, Dims(value(id).tensor.sizes)); }

  void emit(std::string_view name, NodeSpec spec) {
    graph_.nodes.push_back(make_xnnpack_node(graph_, name, std::move(spec), origin_));
  }

  // The library computes in bf16 hardly anywhere, and in f16 not everywhere.
  bool needs_f32(const NodeKind& kind, const NodeSpec& spec) const {
    const ValueId input = spec.tensors[0];
    const ValueId output = spec.outputs[0];
    if (kind.name == "xnnpack::Convert" && (dtype(input) == DType::kF32 || dtype(output) == DType::kF32)) return false;
    bool has_f16 = dtype(output) == DType::kF16;
    bool has_bf16 = dtype(output) == DType::kBF16;
    bool has_varying_f16_weights = false;
    for (const ValueId id : spec.tensors) {
      has_f16 |= dtype(id) == DType::kF16;
      has_bf16 |= dtype(id) == DType::kBF16;
      has_varying_f16_weights |= id != input && !value(id).is_constant_tensor();
    }
    const bool lacks_f16 = widen_f16_ || kind.form == kApproxGelu || kind.form == kIndexedPooling ||
                           (kind.form == kLinear && (has_varying_f16_weights || spec.tensors[1] == input)) ||
                           (kind.form == kTransposedConvolution && value(input).quantization);
    return has_bf16 || (has_f16 && lacks_f16);
  }

  ValueId widened(ValueId id) {
    if (!value(id).is_constant_tensor()) {
      const ValueId wide = like(id, DType::kF32);
      emit("xnnpack::Convert", {{id}, {wide}});
      return wide;
    }
    const ValueId wide = graph_.add_constant(DType::kF32, Dims(value(id).tensor.sizes));
    copy(value(wide).tensor, value(id).tensor);
    return wide;
  }

  // `unchanged` is the node itself, if `spec` is still its own.
  void add_native(const NodeKind& kind, NodeSpec spec, const Node* unchanged) {
    if (kind.form == kApproxGelu) return add_approximate_gelu(spec);
    const bool pools = kind.form == kMaxPooling || kind.form == kAveragePooling;
    if (pools && spec.first[kKernelY] * spec.first[kKernelX] == 1) return add_subsampling(spec);
    if (kind.form == kGlobalAverage && (std::isfinite(spec.min) || std::isfinite(spec.max)))
      return add_then_clamp(kind, spec);
    const Quantization* weights = kind.form == kLinear ? value(spec.tensors[1]).quantization.get() : nullptr;
    if (weights != nullptr && weights->four_bit && weights->scheme == Quantization::Scheme::kPerChannel &&
        dtype(spec.outputs[0]) == DType::kI8) {
      spec.tensors[1] = unpacked(spec.tensors[1]);
      unchanged = nullptr;
    }
    unchanged != nullptr ? graph_.nodes.push_back(*unchanged) : emit(kind.name, std::move(spec));
  }

  void add_then_clamp(const NodeKind& kind, const NodeSpec& spec) {
    const ValueId unclamped = graph_.add(Value(value(spec.outputs[0])));
    emit(kind.name, {spec.tensors, {unclamped}, spec.flags});
    emit("xnnpack::Clamp", {.tensors = {unclamped}, .outputs = spec.outputs, .min = spec.min, .max = spec.max});
  }

  // x * sigmoid(x * (a + b * x^2)), which equals the tanh form.
  void add_approximate_gelu(const NodeSpec& spec) {
    const ValueId x = spec.tensors[0];
    const auto number = [&](double real) {
      const ValueId id = graph_.add_constant(DType::kF32, {1});
      fill(value(id).tensor, Scalar(real));
      return id;
    };
    const auto apply = [&](std::string_view name, std::vector<ValueId> operands) {
      const ValueId result = like(x, DType::kF32);
      emit(name, {std::move(operands), {result}});
      return result;
    };
    const ValueId cubic = apply("xnnpack::Multiply", {apply("xnnpack::Square", {x}), number(0.0713548163)});
    const ValueId gate = apply("xnnpack::Multiply", {apply("xnnpack::Add", {cubic, number(1.59576912)}), x});
    emit("xnnpack::Multiply", {{x, apply("xnnpack::Sigmoid", {gate})}, spec.outputs});
  }

  // A pooling with a window of one is a depthwise convolution by 1.
  void add_subsampling(NodeSpec spec) {
    const int64_t channels = value(spec.tensors[0]).tensor.sizes.back();
    const bool quantized = value(spec.tensors[0]).quantization != nullptr;
    const ValueId ones = graph_.add_constant(quantized ? dtype(spec.tensors[0]) : DType::kF32, {1, 1, 1, channels});
    fill(value(ones).tensor, Scalar(true));
    if (quantized) graph_.values[ones].quantization = std::make_shared<Quantization>();
    spec.tensors.push_back(ones);
    spec.flags = 0;
    for (const int64_t field : Dims{1, 1, channels, 0, 0}) spec.first.push_back(field);
    emit("xnnpack::DepthwiseConv2d", std::move(spec));
  }

  ValueId unpacked(ValueId id) {
    const Tensor packed = value(id).tensor;
    Quantization quantization = *value(id).quantization;
    const ValueId result = graph_.add_constant(DType::kI8, packed.sizes);
    const int64_t columns = packed.sizes.back();
    for (int64_t i = 0; i < packed.numel(); ++i) {
      const int byte = packed.as<uint8_t>()[i / columns * ((columns + 1) / 2) + i % columns / 2];
      value(result).tensor.as<int8_t>()[i] =
          static_cast<int8_t>((byte >> (i % columns % 2 * 4) & 15) - quantization.zero_point);
    }
    quantization.four_bit = false;
    quantization.zero_point = 0;
    graph_.values[result].quantization = std::make_shared<Quantization>(quantization);
    return result;
  }

  Graph& graph_;
  bool widen_f16_;
  int32_t origin_ = 0;
};

}  // namespace

void legalize(Graph& graph, bool widen_f16) {
  Legalizer legalizer(graph, widen_f16);
  for (const Node& node : std::exchange(graph.nodes, {})) legalizer.add(node);
}

}  // namespace bpte::xnnpack
