#include <utility>

#include "runtime/graph/signature.h"
#include "runtime/kernels/cadence/cadence.h"

// Cadence operators that are ATen ones under another name, layout or argument order.
namespace bpte::cadence {
namespace {

// Appends the nodes that stand for one. Their weights are then folded and packed like any others.
class Expansion {
 public:
  Expansion(Graph& graph, const Node& node) : graph_(graph), node_(node) {}

  ValueId operator[](size_t argument) const { return node_.inputs[argument]; }
  ValueId output() const { return node_.outputs[0]; }
  Tensor tensor(ValueId id) const { return graph_.values[id].tensor; }
  const Scalar& scalar(size_t argument) const { return graph_.values[node_.inputs[argument]].scalar; }
  ValueId list(const Dims& items) { return graph_.add_integers(items); }
  ValueId flag(bool value) { return graph_.add_scalar(Scalar(value)); }

  void emit(std::string_view name, std::vector<ValueId> inputs, std::vector<ValueId> outputs) {
    Node& node = graph_.nodes.emplace_back(make_node(name, std::move(inputs), std::move(outputs), node_.origin));
    node.name = node_.name;
  }

  // A new tensor that can change size if `model` can.
  ValueId like(ValueId model, DType dtype, const Dims& sizes) {
    const ValueId id = graph_.add_tensor(dtype, sizes);
    graph_.values[id].dynamic = graph_.values[model].dynamic;
    return id;
  }

  ValueId like_permuted(ValueId id, const Dims& order) {
    verify(order.size() == tensor(id).rank(), "shape {} is not of rank {}", tensor(id).sizes, order.size());
    return like(id, tensor(id).dtype, tensor(id).permuted(order).sizes);
  }

  ValueId permuted(ValueId id, const Dims& order) {
    const ValueId result = like_permuted(id, order);
    emit("aten::permute_copy.out", {id, list(order)}, {result});
    return result;
  }

  ValueId apply(std::string_view name, ValueId id, ValueId parameter, DType dtype) {
    const ValueId result = like(id, dtype, tensor(id).sizes);
    emit(name, {id, parameter}, {result});
    return result;
  }

  // Integer argument i times the scale that follows it.
  ValueId scaled(size_t i) { return apply("aten::mul.Scalar_out", (*this)[i], (*this)[i + 1], DType::kF32); }

  // Calls body(input, output) with both channels-first.
  template <class Body>
  void channels_first(bool channels_last, const Body& body) {
    if (!channels_last) return body((*this)[0], output());
    const ValueId result = like_permuted(output(), to_channels_first());
    body(permuted((*this)[0], to_channels_first()), result);
    emit("aten::permute_copy.out", {result, list(channels_last_order(tensor(result).rank()))}, {output()});
  }

  Dims to_channels_first() const { return tensor((*this)[0]).rank() == 3 ? Dims{0, 2, 1} : Dims{0, 3, 1, 2}; }

 private:
  Graph& graph_;
  const Node& node_;
};

template <void (*kExpand)(Expansion&)>
Operator expanding(std::string_view signature) {
  return {.signature = signature, .expand = [](Graph& graph, const Node& node) {
            Expansion expansion(graph, node);
            kExpand(expansion);
          }};
}

void convolution(Expansion& x) {
  x.emit("aten::convolution.out", {x[0], x[1], x[2], x[3], x[4], x[5], x.flag(false), x.list({0}), x[6]}, {x.output()});
}

// The exporter swapped the weights' first two dimensions and flipped their taps.
void transposed_convolution(Expansion& x) {
  const bool channels_last = x.scalar(8).flag();
  const bool is_signal = x.tensor(x[0]).rank() == 3;
  const ValueId stored = channels_last ? x.permuted(x[1], x.to_channels_first()) : x[1];
  const ValueId flipped =
      x.apply("aten::flip.out", stored, x.list(is_signal ? Dims{2} : Dims{2, 3}), x.tensor(stored).dtype);
  const ValueId weights = x.permuted(flipped, is_signal ? Dims{1, 0, 2} : Dims{1, 0, 2, 3});
  x.channels_first(channels_last, [&](ValueId input, ValueId output) {
    x.emit("aten::convolution.out", {input, weights, x[2], x[3], x[4], x[5], x.flag(true), x[6], x[7]}, {output});
  });
}

template <bool kIsChannelsLast>
void max_pool(Expansion& x) {
  x.channels_first(kIsChannelsLast, [&](ValueId input, ValueId output) {
    x.emit("aten::max_pool2d_with_indices.out", {input, x[1], x[2], x[3], x[4], x[5]},
           {output, x.like(output, DType::kI64, x.tensor(output).sizes)});
  });
}

void fully_connected(Expansion& x) { x.emit("aten::linear.out", {x[0], x[1], x[2]}, {x.output()}); }

void softmax(Expansion& x) { x.emit("aten::_softmax.out", {x[0], x[1], x.flag(false)}, {x.output()}); }

void device_copy(Expansion& x) { x.emit("aten::alias_copy.out", {x[0]}, {x.output()}); }

void embedding(Expansion& x) {
  x.emit("quantized_decomposed::embedding_byte.out", {x[0], x[1], x[2], x.flag(false), x.flag(false), x[3]},
         {x.output()});
}

// Its weights are [outputs, inputs], although upstream's Python model reads them the other way.
void weight_only_linear(Expansion& x) { x.emit("aten::linear.out", {x[0], x.scaled(1), x.scaled(3)}, {x.output()}); }

// The input is [batch, length, channels] and the weights [taps, outputs, inputs], but the result is channels-first.
void weight_only_convolution(Expansion& x) {
  x.emit("aten::convolution.out",
         {x.permuted(x[0], {0, 2, 1}), x.permuted(x.scaled(1), {1, 2, 0}), x.scaled(3), x.list({1}), x.list({0}),
          x.list({1}), x.flag(false), x.list({0}), x.flag(true)},
         {x.output()});
}

// The memory plan has already laid the result over its sources.
Operator in_place_view(std::string_view name, std::string_view signature) {
  return {name, signature, nullptr, [](const Call&) {}, nullptr, kImpure | kNotInStock};
}

}  // namespace

void add_expansion_rows(OperatorTable& table) {
  constexpr std::string_view kPool =
      "Tensor input, int[] kernel_size, int[] stride, int[] padding, int[] dilation, bool ceil_mode -> Tensor";
  constexpr std::string_view kWeightOnly =
      "Tensor input, Tensor weight, float w_scale, Tensor bias, float b_scale -> Tensor";
  add_rows(table, {"conv1d.out", "conv2d.out", "conv3d.out"},
           expanding<convolution>("Tensor input, Tensor weight, Tensor bias, int[] stride, int[] padding, int[] "
                                  "dilation, int groups -> Tensor"));
  add_rows(table, {"transposed_convolution.out"},
           expanding<transposed_convolution>(
               "Tensor input, Tensor weight, Tensor bias, int[] stride, int[] padding, int[] dilation, "
               "int[] output_padding, int groups, bool channel_last -> Tensor"));
  add_rows(table, {"quantized_max_pool2d_nchw.out"}, expanding<max_pool<false>>(kPool));
  add_rows(table, {"quantized_max_pool2d_nhwc.out"}, expanding<max_pool<true>>(kPool));
  add_rows(table, {"fully_connected.out"},
           expanding<fully_connected>("Tensor input, Tensor weight, Tensor? bias -> Tensor"));
  add_rows(table, {"_softmax_f32_f32.out"}, expanding<softmax>("Tensor self, int dim, bool? half_to_float -> Tensor"));
  add_rows(table, {"idma_copy.out", "idma_load.out", "idma_store.out"},
           expanding<device_copy>("Tensor src, int task_num, int channel -> Tensor"));
  add_rows(table, {"idma_wait.out"}, expanding<device_copy>("Tensor src, int task_num -> Tensor"));
  add_rows(table, {"quantized_embedding_byte.out"},
           expanding<embedding>("Tensor weight, Tensor weight_scales, Tensor? weight_zero_points, Tensor indices, bool "
                                "pruned_weights -> Tensor"));
  add_rows(table, {"quantized_w8a32_linear.out"}, expanding<weight_only_linear>(kWeightOnly));
  add_rows(table, {"quantized_w8a32_conv.out"}, expanding<weight_only_convolution>(kWeightOnly));
  table.insert(table.end(),
               {
                   in_place_view("aten::_cat_nop.out", "Tensor[] tensors, int dim -> Tensor"),
                   in_place_view("aten::_select_copy_nop.int_out", "Tensor self, int dim, int index -> Tensor"),
                   in_place_view("aten::_slice_copy_nop.Tensor_out",
                                 "Tensor self, int dim, int? start, int? end, int step -> Tensor"),
               });
}

}  // namespace bpte::cadence
