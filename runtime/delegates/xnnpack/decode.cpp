#include <bit>
#include <map>
#include <set>
#include <unordered_map>

#include "runtime/delegates/xnnpack/backend.h"
#include "runtime/delegates/xnnpack/nodes.h"
#include "runtime/loader/delegate_blob.h"
#include "runtime/loader/flatbuffer_access.h"
#include "runtime/passes/passes.h"
#include "xnnpack_blob_generated.h"

namespace bpte::xnnpack {
namespace {

using Scheme = Quantization::Scheme;

constexpr uint32_t kNoValue = 0xFFFFFFFF;

struct Datatype {
  DType dtype;
  xnn::Scheme scheme = xnn::Scheme::NONE;
  bool four_bit = false;
};

// The blob's numbering, which is not the library's.
Datatype datatype_of(int number) {
  using enum DType;
  switch (number) {
    // clang-format off
    case 1: return {kF32};
    case 2: return {kF16};
    case 3: return {kI8, xnn::Scheme::PerTensor};
    case 4: return {kU8, xnn::Scheme::PerTensor};
    case 5: return {kI32, xnn::Scheme::PerTensor};
    case 6: return {kI8, xnn::Scheme::PerChannel};
    case 7: return {kI32, xnn::Scheme::PerChannel};
    case 8: return {kU8, xnn::Scheme::PerChannel, true};
    case 9: return {kI8, xnn::Scheme::PerToken};
    case 10: return {kU8, xnn::Scheme::PerGroup, true};
    case 14: return {kBF16};
    default: fail(Fault::kUnsupported, "XNNPACK datatype {}", number);
      // clang-format on
  }
}

class Decoder {
 public:
  Decoder(Bytes bytes, const WeightFinder& find_weights)
      : blob_(bytes, "XH00", find_weights, graph_),
        root_(flat::verified_root<xnn::Graph>(blob_.flatbuffer(), "the blob")) {
    verify(flat::has_tag(blob_.flatbuffer(), 4, "XN00") || flat::has_tag(blob_.flatbuffer(), 4, "XN01"),
           "the blob is in a format other than XN00 and XN01");
  }

  Graph decode() {
    graph_.values.reserve(flat::items(root_.values()).size() + 12 * flat::items(root_.nodes()).size());
    for (const xnn::Value* value : flat::items(root_.values())) add_value(*value);
    std::set<std::string> missing;
    int32_t index = 0;
    for (const xnn::Node* node : flat::items(root_.nodes())) {
      verify(node->operation() != nullptr && node->operation_type() != xnn::Operation::NONE, "node {} is empty", index);
      const std::string name = node->operation_type() <= xnn::Operation::MAX
                                   ? fmt::format("xnnpack::{}", EnumNameOperation(node->operation_type()))
                                   : fmt::format("xnnpack::{}", static_cast<int>(node->operation_type()));
      const NodeKind* kind = find_kind(name);
      if (kind == nullptr) missing.insert(name);
      if (missing.empty()) add_node(*kind, *node, index);
      ++index;
    }
    std::string list;
    for (const std::string& name : missing) list += (list.empty() ? "node " : ", node ") + name;
    if (!list.empty()) throw Error(Fault::kUnsupported, list);
    bind_arguments();
    // The library aborts on a chain of nodes that leads to no output.
    remove_unread_nodes(graph_, [](const Node& /*node*/) { return true; });
    return std::move(graph_);
  }

 private:
  const std::byte* constant(uint32_t index, size_t size, DType dtype) {
    Bytes bytes;
    if (flat::items(root_.constants()).size() == 0) {
      bytes = flat::bytes(flat::item_at(root_.inline_constants(), index, "constant")->bytes());
    } else {
      const xnn::Constant* entry = flat::item_at(root_.constants(), index, "constant");
      bytes = blob_.constant(entry->offset(), entry->size(), flat::text(entry->key()));
    }
    return graph_.aligned(checked_slice(bytes, 0, size, "a constant"), dtype);
  }

  // Old files keep f32 scales inline. Those of groups are rounded to bf16 as the stock runtime rounds them.
  template <class Stored>
  Tensor scales(const Stored& stored, DType dtype, const Dims& sizes) {
    const Tensor shape = Tensor::contiguous(dtype, sizes);
    if (stored.scales_constant() != 0)
      return Tensor::contiguous(dtype, sizes, constant(stored.scales_constant(), shape.byte_count(), dtype));
    const auto& inline_scales = flat::items(stored.scales());
    verify(inline_scales.size() == shape.numel(), "there are {} scales where {} are needed", inline_scales.size(),
           shape.numel());
    if (dtype == DType::kF32) return Tensor::contiguous(dtype, sizes, inline_scales.Data());
    auto* narrow = graph_.owned.emplace_back(shape.byte_count()).template as<uint16_t>();
    std::transform(inline_scales.begin(), inline_scales.end(), narrow, [](float scale) {
      return static_cast<uint16_t>(std::bit_cast<uint32_t>(scale * 1.00389105F) >> 16);
    });
    return Tensor::contiguous(dtype, sizes, narrow);
  }

  Quantization quantization(const xnn::Quantized& stored, const Dims& sizes, bool four_bit) {
    Quantization result{.four_bit = four_bit, .zero_point = four_bit ? 8 : 0};
    if (const xnn::PerTensor* scheme = stored.scheme_as_PerTensor()) {
      result.scale = scheme->scale();
      result.zero_point = scheme->zero_point();
    } else if (const xnn::PerToken* scheme = stored.scheme_as_PerToken()) {
      result.scheme = Scheme::kDynamic;
      result.dynamic_dims = scheme->trailing_dims();
    } else if (const xnn::PerChannel* scheme = stored.scheme_as_PerChannel()) {
      result.scheme = Scheme::kPerChannel;
      result.channel_dim = scheme->channel_dim();
      verify(result.channel_dim >= 0 && result.channel_dim < sizes.size(), "shape {} has no dim {}", sizes,
             result.channel_dim);
      result.scales = scales(*scheme, DType::kF32, {sizes[result.channel_dim]});
    } else {
      const xnn::PerGroup& groups = flat::present(stored.scheme_as_PerGroup(), "a value's quantisation");
      result.scheme = Scheme::kPerGroup;
      result.group_size = groups.group_size();
      verify(
          sizes.size() == 2 && groups.channel_dim() == 0 && result.group_size > 0 && sizes[1] % result.group_size == 0,
          "groups of {} do not divide the rows of shape {}", result.group_size, sizes);
      result.scales = scales(groups, DType::kBF16, {sizes[0], sizes[1] / result.group_size});
    }
    return result;
  }

  void add_value(const xnn::Value& stored) {
    const xnn::Quantized* quantized = stored.tensor_as_Quantized();
    const xnn::Plain& plain =
        flat::present(quantized != nullptr ? quantized->tensor() : stored.tensor_as_Plain(), "a value's tensor");
    if (plain.dynamic_datatype() != 0)
      fail(Fault::kUnsupported, "XNNPACK's dynamic quantisation from before ExecuTorch 0.2");
    const Datatype type = datatype_of(plain.datatype());
    Dims sizes = flat::dims(plain.dims());
    if (sizes.empty()) sizes = {1};
    verify(sizes.size() <= XNN_MAX_TENSOR_DIMS, "value {} has rank {}", plain.id(), sizes.size());
    verify(type.scheme == (quantized != nullptr ? quantized->scheme_type() : xnn::Scheme::NONE),
           "the quantisation of value {} does not fit its datatype", plain.id());

    Value value = make_tensor_value(type.dtype, sizes, Dims::iota(sizes.size()));
    if (quantized != nullptr)
      value.quantization = std::make_shared<Quantization>(quantization(*quantized, sizes, type.four_bit));
    if (type.four_bit)
      value.capacity = static_cast<size_t>(sizes.product(0, sizes.size() - 1) * ((sizes.back() + 1) / 2));
    if (plain.constant() != 0) {
      value.storage = Storage::kConstant;
      value.tensor.data = const_cast<std::byte*>(constant(plain.constant(), value.capacity, type.dtype));
    }
    const bool is_weight = type.scheme == xnn::Scheme::PerChannel || type.scheme == xnn::Scheme::PerGroup;
    const bool is_dynamic = type.scheme == xnn::Scheme::PerToken;
    verify(plain.direction() <= 2 && (plain.constant() != 0 ? plain.direction() == 0 && !is_dynamic : !is_weight) &&
               (plain.direction() == 0 || !is_dynamic),
           "value {} cannot be of its datatype where it is", plain.id());

    const ValueId id = graph_.add(std::move(value));
    ids_.emplace(plain.id(), id);
    written_.push_back(plain.constant() != 0 || plain.direction() == 1);
    if (plain.direction() != 0) (plain.direction() == 1 ? inputs_ : outputs_).emplace(plain.argument(), id);
  }

  ValueId find(uint32_t id) const {
    const auto found = ids_.find(id);
    verify(found != ids_.end(), "the blob has no value {}", id);
    return found->second;
  }

  std::vector<ValueId> read(std::initializer_list<uint32_t> ids, uint32_t optional = kNoValue) const {
    std::vector<ValueId> values;
    for (const uint32_t id : ids) values.push_back(find(id));
    if (optional != kNoValue) values.push_back(find(optional));
    return values;
  }

  template <class Stored>
  NodeSpec one_input(const Stored& node, const Dims& first = {}, const Dims& second = {}, double factor = 0) const {
    return {read({node.input()}), read({node.output()}), node.flags(), first, second, factor};
  }

  template <class Stored>
  static Dims window_of(const Stored& node) {
    return {node.top(),      node.right(),    node.bottom(),   node.left(),       node.kernel_y(),
            node.kernel_x(), node.stride_y(), node.stride_x(), node.dilation_y(), node.dilation_x()};
  }

  NodeSpec spec_of(const NodeKind& kind, const void* stored) const {
    using enum Form;
    switch (kind.form) {
      case kUnaryWithFactor: {
        const auto& node = *static_cast<const xnn::UnaryWithFactor*>(stored);
        return one_input(node, {}, {}, node.factor());
      }
      case kBinary:
      case kBatchProduct: {
        const auto& node = *static_cast<const xnn::Binary*>(stored);
        return {read({node.left(), node.right()}), read({node.output()}), node.flags()};
      }
      case kLinear: {
        const auto& node = *static_cast<const xnn::Linear*>(stored);
        return {read({node.input(), node.weights()}, node.bias()), read({node.output()}), node.flags()};
      }
      case kConvolution:
      case kDepthwise:
      case kTransposedConvolution: {
        const auto& node = *static_cast<const xnn::Convolution*>(stored);
        Dims window = window_of(node);
        for (const int64_t field :
             {node.group_inputs(), node.group_outputs(), node.groups(), node.adjustment_y(), node.adjustment_x()})
          window.push_back(field);
        return {read({node.input(), node.weights()}, node.bias()), read({node.output()}), node.flags(), window};
      }
      case kAveragePooling:
      case kMaxPooling: {
        const auto& node = *static_cast<const xnn::Pooling*>(stored);
        Dims window = window_of(node);
        // The exporter leaves an average's dilation at 0.
        if (kind.form == kAveragePooling) window[kDilationY] = window[kDilationX] = 1;
        return one_input(node, window);
      }
      case kIndexedPooling: {
        const auto& node = *static_cast<const xnn::IndexedPooling*>(stored);
        return {read({node.input()}),
                read({node.output(), node.indices()}),
                node.flags(),
                {node.top(), node.right(), node.bottom(), node.left(), node.kernel_y(), node.kernel_x(),
                 node.kernel_y(), node.kernel_x(), 1, 1}};
      }
      case kTranspose:
      case kReshape: {
        const auto& node = *static_cast<const xnn::Rearrange*>(stored);
        const Dims dims = flat::dims(node.dims());
        return one_input(node, dims.empty() ? Dims{kind.form == kReshape ? 1 : 0} : dims);
      }
      case kSlice: {
        const auto& node = *static_cast<const xnn::Slice*>(stored);
        return one_input(node, flat::dims(node.offsets()), flat::dims(node.sizes()));
      }
      case kResize: {
        const auto& node = *static_cast<const xnn::Resize*>(stored);
        return one_input(node, {node.height(), node.width()});
      }
      case kPad: {
        const auto& node = *static_cast<const xnn::Pad*>(stored);
        return one_input(node, flat::dims(node.before()), flat::dims(node.after()), node.value());
      }
      case kConcatenate: {
        const auto& node = *static_cast<const xnn::Concatenate*>(stored);
        const std::array parts{node.first(), node.second(), node.third(), node.fourth(), node.fifth()};
        NodeSpec spec{{}, read({node.output()}), node.flags(), {static_cast<int32_t>(node.axis())}};
        for (int k = 0; k < kind.operation; ++k) spec.tensors.push_back(find(parts[k]));
        return spec;
      }
      default:
        return one_input(*static_cast<const xnn::Unary*>(stored));
    }
  }

  void add_node(const NodeKind& kind, const xnn::Node& stored, int32_t index) {
    NodeSpec spec = spec_of(kind, stored.operation());
    if (stored.bounds() != nullptr) {
      spec.min = stored.bounds()->min();
      spec.max = stored.bounds()->max();
    }
    // The library gives the other bits meanings that change shapes and layouts.
    const bool multiplies = kind.form == Form::kLinear || kind.form == Form::kBatchProduct;
    const uint32_t known = multiplies                   ? XNN_FLAG_TRANSPOSE_WEIGHTS
                           : kind.form == Form::kResize ? XNN_FLAG_ALIGN_CORNERS
                                                        : XNN_FLAG_KEEP_DIMS;
    if ((spec.flags & ~known) != 0) fail(Fault::kUnsupported, "flags {:#x} on node {}", spec.flags, kind.name);
    for (const ValueId id : spec.tensors)
      verify(written_[id], "node {} ({}) reads a value before it is written", index, kind.name);
    for (const ValueId id : spec.outputs) {
      verify(!written_[id], "node {} ({}) overwrites a value", index, kind.name);
      written_[id] = true;
    }
    graph_.nodes.push_back(make_xnnpack_node(graph_, kind.name, std::move(spec), index));
  }

  // An argument that no value stands for is an input that the graph does not use.
  void bind_arguments() {
    verify(!outputs_.empty() && outputs_.begin()->first <= blob_.flatbuffer().size(), "the blob has no outputs");
    const uint32_t input_count = outputs_.begin()->first;
    verify(inputs_.empty() || inputs_.rbegin()->first < input_count, "the blob has an input after its outputs");
    for (uint32_t i = 0; i < input_count; ++i)
      graph_.inputs.push_back(inputs_.contains(i) ? inputs_[i] : graph_.add_none());
    for (const auto& [argument, id] : outputs_) {
      verify(argument == input_count + graph_.outputs.size() && written_[id], "the blob never writes argument {}",
             input_count + graph_.outputs.size());
      graph_.outputs.push_back(id);
    }
  }

  Graph graph_;
  DelegateBlob blob_;
  const xnn::Graph& root_;
  std::unordered_map<uint32_t, ValueId> ids_;
  std::vector<bool> written_;
  // By position among the call's arguments.
  std::map<uint32_t, ValueId> inputs_;
  std::map<uint32_t, ValueId> outputs_;
};

}  // namespace

Graph decode(Bytes bytes, const WeightFinder& find_weights) { return Decoder(bytes, find_weights).decode(); }

}  // namespace bpte::xnnpack
