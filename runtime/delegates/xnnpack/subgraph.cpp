#include "runtime/delegates/xnnpack/subgraph.h"

#include "runtime/delegates/xnnpack/nodes.h"

namespace bpte::xnnpack {
namespace {

xnn_status define_value(xnn_subgraph_t subgraph, const Value& value, uint32_t external_id, uint32_t flags,
                        uint32_t* id) {
  const Tensor& tensor = value.tensor;
  const SizeArray dims(tensor.sizes);
  const auto rank = static_cast<size_t>(tensor.rank());
  const Quantization* q = value.quantization.get();
  if (q == nullptr) {
    const xnn_datatype type = tensor.dtype == DType::kF32   ? xnn_datatype_fp32
                              : tensor.dtype == DType::kF16 ? xnn_datatype_fp16
                                                            : xnn_datatype_bf16;
    return xnn_define_tensor_value(subgraph, type, rank, dims.data(), tensor.data, external_id, flags, id);
  }
  const bool is_bias = tensor.dtype == DType::kI32;
  switch (q->scheme) {
    case Quantization::Scheme::kPerTensor:
      return xnn_define_quantized_tensor_value(subgraph,
                                               is_bias                      ? xnn_datatype_qint32
                                               : tensor.dtype == DType::kI8 ? xnn_datatype_qint8
                                                                            : xnn_datatype_quint8,
                                               q->zero_point, q->scale, rank, dims.data(), tensor.data, external_id,
                                               flags, id);
    case Quantization::Scheme::kPerChannel:
      return xnn_define_channelwise_quantized_tensor_value_v2(
          subgraph,
          is_bias       ? xnn_datatype_qcint32
          : q->four_bit ? xnn_datatype_qcint4
                        : xnn_datatype_qcint8,
          q->zero_point, q->scales.as<float>(), rank, q->channel_dim, dims.data(), tensor.data, external_id, flags, id);
    case Quantization::Scheme::kPerGroup:
      return xnn_define_blockwise_quantized_tensor_value(subgraph, xnn_datatype_qbint4, q->zero_point,
                                                         q->scales.as<uint16_t>(), rank, q->channel_dim, q->group_size,
                                                         dims.data(), tensor.data, external_id, flags, id);
    case Quantization::Scheme::kDynamic:
      break;
  }
  return xnn_define_dynamically_quantized_tensor_value(subgraph, xnn_datatype_qdint8, rank, q->dynamic_dims,
                                                       dims.data(), external_id, flags, id);
}

// `in` holds the library's ids of the node's tensors, with XNN_INVALID_VALUE_ID after them.
xnn_status define_node(xnn_subgraph_t s, const Call& call, const std::array<uint32_t, 5>& in,
                       const std::array<uint32_t, 2>& outputs) {
  using enum Form;
  const NodeKind& kind = kind_of(call);
  const Dims w = call.integers(kFirst);
  const SizeArray first(w), second(call.integers(kSecond));
  const auto factor = static_cast<float>(call.real(kFactor));
  const auto min = static_cast<float>(call.real(kMin));
  const auto max = static_cast<float>(call.real(kMax));
  const auto flags = static_cast<uint32_t>(call.integer(kFlags));
  const uint32_t out = outputs[0];
  switch (kind.form) {
    case kUnary:
    case kUnaryWithFactor: {
      xnn_unary_params parameters{.clamp = {min, max}};
      if (kind.operation == xnn_unary_elu) parameters.elu = {factor};
      if (kind.operation == xnn_unary_leaky_relu) parameters.leaky_relu = {factor};
      return xnn_define_unary(s, static_cast<xnn_unary_operator>(kind.operation), &parameters, in[0], out, 0);
    }
    case kBinary: {
      const xnn_binary_params bounds{min, max};
      return xnn_define_binary(s, static_cast<xnn_binary_operator>(kind.operation), &bounds, in[0], in[1], out, 0);
    }
    case kCopy:
      return xnn_define_copy(s, in[0], out, 0);
    case kSoftmax:
      return xnn_define_softmax(s, in[0], out, 0);
    case kGlobalAverage:
      return xnn_define_static_reduce(s, xnn_reduce_mean, 2, SizeArray({1, 2}).data(), in[0], out, flags);
    case kBatchProduct:
      return xnn_define_batch_matrix_multiply(s, in[0], in[1], out, flags);
    case kLinear:
      return xnn_define_fully_connected(s, min, max, in[0], in[1], in[2], out, flags);
    case kConvolution:
      return xnn_define_convolution_2d(s, w[kTop], w[kRight], w[kBottom], w[kLeft], w[kKernelY], w[kKernelX],
                                       w[kStrideY], w[kStrideX], w[kDilationY], w[kDilationX], w[kGroups],
                                       w[kGroupInputs], w[kGroupOutputs], min, max, in[0], in[1], in[2], out, 0);
    case kDepthwise:
      return xnn_define_depthwise_convolution_2d(s, w[kTop], w[kRight], w[kBottom], w[kLeft], w[kKernelY], w[kKernelX],
                                                 w[kStrideY], w[kStrideX], w[kDilationY], w[kDilationX],
                                                 w[kGroupOutputs], w[kGroups], min, max, in[0], in[1], in[2], out, 0);
    case kTransposedConvolution:
      return xnn_define_deconvolution_2d(s, w[kTop], w[kRight], w[kBottom], w[kLeft], w[kAdjustmentY], w[kAdjustmentX],
                                         w[kKernelY], w[kKernelX], w[kStrideY], w[kStrideX], w[kDilationY],
                                         w[kDilationX], w[kGroups], w[kGroupInputs], w[kGroupOutputs], min, max, in[0],
                                         in[1], in[2], out, 0);
    case kAveragePooling:
      return xnn_define_average_pooling_2d(s, w[kTop], w[kRight], w[kBottom], w[kLeft], w[kKernelY], w[kKernelX],
                                           w[kStrideY], w[kStrideX], min, max, in[0], out, 0);
    case kMaxPooling:
      return xnn_define_max_pooling_2d(s, w[kTop], w[kRight], w[kBottom], w[kLeft], w[kKernelY], w[kKernelX],
                                       w[kStrideY], w[kStrideX], w[kDilationY], w[kDilationX], min, max, in[0], out, 0);
    case kIndexedPooling:
      return xnn_define_argmax_pooling_2d(s, w[kTop], w[kRight], w[kBottom], w[kLeft], w[kKernelY], w[kKernelX], in[0],
                                          out, outputs[1], 0);
    case kTranspose:
      return xnn_define_static_transpose(s, w.size(), first.data(), in[0], out, 0);
    case kReshape:
      return xnn_define_static_reshape(s, w.size(), first.data(), in[0], out, 0);
    case kSlice:
      return xnn_define_static_slice(s, w.size(), first.data(), second.data(), in[0], out, 0);
    case kResize:
      return xnn_define_static_resize_bilinear_2d(s, w[0], w[1], in[0], out, flags);
    case kPad:
      return xnn_define_static_constant_pad(s, first.data(), second.data(), factor, in[0], out, 0);
    case kConcatenate:
      if (kind.operation == 2) return xnn_define_concatenate2(s, w[0], in[0], in[1], out, 0);
      if (kind.operation == 3) return xnn_define_concatenate3(s, w[0], in[0], in[1], in[2], out, 0);
      if (kind.operation == 4) return xnn_define_concatenate4(s, w[0], in[0], in[1], in[2], in[3], out, 0);
      return xnn_define_concatenate5(s, w[0], in[0], in[1], in[2], in[3], in[4], out, 0);
    case kApproxGelu:
      break;
  }
  return xnn_status_unsupported_parameter;
}

}  // namespace

Subgraph define_subgraph(Graph& graph, std::span<const ValueId> externals) {
  xnn_subgraph_t created = nullptr;
  check_xnnpack(xnn_create_subgraph(externals.size(), 0, &created), "create a graph");
  Subgraph subgraph(created);
  std::vector<uint32_t> ids(graph.values.size(), XNN_INVALID_VALUE_ID);
  const auto define = [&](ValueId id, uint32_t external_id, uint32_t flags) {
    if (ids[id] == XNN_INVALID_VALUE_ID)
      check_xnnpack(define_value(created, graph.values[id], external_id, flags, &ids[id]), "define a tensor");
    return ids[id];
  };
  for (uint32_t i = 0; i < externals.size(); ++i) {
    const bool is_output = i + graph.outputs.size() >= externals.size();
    define(externals[i], i, is_output ? XNN_VALUE_FLAG_EXTERNAL_OUTPUT : XNN_VALUE_FLAG_EXTERNAL_INPUT);
  }
  for (const Node& node : graph.nodes) {
    const Call call(graph, node);
    const auto internal = [&](ValueId id) { return define(id, XNN_INVALID_VALUE_ID, 0); };
    std::array<uint32_t, 5> inputs;
    std::array<uint32_t, 2> outputs{};
    inputs.fill(XNN_INVALID_VALUE_ID);
    std::ranges::transform(call.value(kTensors).items, inputs.begin(), internal);
    std::ranges::transform(node.outputs, outputs.begin(), internal);
    const xnn_status status = define_node(created, call, inputs, outputs);
    if (status != xnn_status_success) {
      fail(Fault::kUnsupported, "XNNPACK refuses node {} ({}) from {} {} to {} {}", node.origin, node.name,
           call.item(kTensors, 0).tensor.dtype, call.item(kTensors, 0).tensor.sizes, call.output().dtype,
           call.output().sizes);
    }
  }
  return subgraph;
}

}  // namespace bpte::xnnpack
