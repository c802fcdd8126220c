#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <limits>
#include <set>

#include "runtime/delegates/vulkan/backend.h"
#include "runtime/delegates/vulkan/blob/translate.h"
#include "runtime/graph/signature.h"
#include "runtime/loader/delegate_blob.h"
#include "runtime/loader/flatbuffer_access.h"
#include "vulkan_blob_generated.h"

namespace bpte::vulkan {
namespace {

// In the blob's numbering.
constexpr std::array kDTypes{DType::kBool, DType::kU8,  DType::kI8,  DType::kI32,
                             DType::kF16,  DType::kF32, DType::kF64, DType::kI64};

class Decoder {
 public:
  Decoder(Bytes bytes, const WeightFinder& find_weights)
      : blob_(bytes, "VH00", find_weights, graph_),
        root_(flat::verified_root<vkb::Graph>(blob_.flatbuffer(), "the blob")),
        slot_count_(flat::items(root_.slots()).size()) {
    verify(flat::has_tag(bytes, 4, "VH00") && flat::has_tag(blob_.flatbuffer(), 4, "VK00"),
           "the blob is in a format other than VH00 and VK00");
  }

  Graph decode() {
    graph_.values.resize(slot_count_);
    for (uint32_t id = 0; id < slot_count_; ++id) {
      Value value = value_of(*root_.slots()->Get(id));
      graph_.values[id] = std::move(value);
    }
    for (const Value& value : graph_.values) {
      for (const ValueId item : value.items)
        verify(graph_.values[item].kind != Value::Kind::kList, "value {} is a list within a list", item);
    }
    graph_.inputs = ids(root_.inputs());
    graph_.outputs = ids(root_.outputs());
    for (const vkb::Operation* operation : flat::items(root_.operations())) add_operation(*operation);
    if (!missing_.empty()) fail(Fault::kUnsupported, "a Vulkan form of {}", fmt::to_string(fmt::join(missing_, ", ")));
    check_order();
    return std::move(graph_);
  }

 private:
  template <class T>
  std::vector<ValueId> ids(const flatbuffers::Vector<T>* stored) const {
    std::vector<ValueId> result;
    for (const int64_t id : flat::items(stored)) {
      verify(id >= 0 && id < slot_count_, "there is no value {}", id);
      result.push_back(static_cast<ValueId>(id));
    }
    return result;
  }

  template <class Item, class Items>
  Value list_of(const Items& items) {
    Value list{.kind = Value::Kind::kList};
    for (const auto item : items) list.items.push_back(graph_.add_scalar(Scalar(static_cast<Item>(item))));
    return list;
  }

  Value value_of(const vkb::Slot& slot) {
    using enum vkb::Content;
    const auto number = [](auto value) { return Value{.kind = Value::Kind::kScalar, .scalar = Scalar(value)}; };
    verify(slot.content() != nullptr, "a value is empty");
    switch (slot.content_type()) {
      case None:
        return {};
      case Integer:
        return number(slot.content_as_Integer()->value());
      case Real:
        return number(slot.content_as_Real()->value());
      case Flag:
        return number(slot.content_as_Flag()->value());
      case Symbol:
        return {.kind = Value::Kind::kScalar, .dynamic = true};
      case Text:
        return {.kind = Value::Kind::kString, .text = std::string(flat::text(slot.content_as_Text()->value()))};
      case Integers:
        return list_of<int64_t>(flat::wide_items(slot.content_as_Integers()->items()));
      case Reals:
        return list_of<double>(flat::wide_items(slot.content_as_Reals()->items()));
      case Flags:
        return list_of<bool>(flat::items(slot.content_as_Flags()->items()));
      case References:
        return {.kind = Value::Kind::kList, .items = ids(slot.content_as_References()->items())};
      case Tensor:
        return tensor_of(*slot.content_as_Tensor());
      default:
        fail(Fault::kInvalid, "there is no kind of value {}", static_cast<int>(slot.content_type()));
    }
  }

  Value tensor_of(const vkb::Tensor& stored) {
    verify(stored.datatype() >= 0 && stored.datatype() < std::ssize(kDTypes), "there is no datatype {}",
           stored.datatype());
    const DType dtype = kDTypes[stored.datatype()];
    const Dims sizes = flat::dims(stored.sizes());
    Value value = make_tensor_value(dtype, sizes, Dims::iota(sizes.size()));
    if (size_of(dtype) == 8) missing_.insert(fmt::format("{} tensors (export with downcast_64_bit)", dtype));
    if (stored.constant() >= 0) {
      value.storage = Storage::kConstant;
      if (value.capacity == 0) return value;
      const vkb::Constant* entry = flat::item_at(root_.constants(), stored.constant(), "constant");
      const Bytes bytes = checked_slice(blob_.constant(entry->offset(), entry->size(), flat::text(entry->key())), 0,
                                        value.capacity, "a constant");
      value.tensor.data = const_cast<std::byte*>(graph_.aligned(bytes, dtype));
    } else if (sizes.product() > std::numeric_limits<int32_t>::max()) {
      missing_.insert("tensors of 2^31 elements or more");
    }
    return value;
  }

  void add_operation(const vkb::Operation& stored) {
    Operation operation{graph_, flat::text(stored.name()), static_cast<int32_t>(stored.id())};
    try {
      operation.arguments = ids(stored.arguments());
      verify(!operation.arguments.empty(), "it has no result");
      graph_.for_each_leaf({&operation.arguments.back(), 1}, [&](ValueId id) { operation.results.push_back(id); });
      operation.arguments.pop_back();
      translate(operation);
    } catch (const Error& error) {
      if (error.fault() != Fault::kUnsupported) {
        throw Error(Fault::kInvalid, error.what())
            .within(describe_blob_node({.name = std::string(operation.name), .origin = operation.id}));
      }
      missing_.insert(error.what());
    }
  }

  void make_state(ValueId id) {
    Value& value = graph_.values[id];
    if (!value.is_constant_tensor()) return;
    value.is_state = true;
    value.storage = Storage::kUnplanned;
    value.initial = {std::exchange(value.tensor.data, nullptr), value.capacity};
  }

  // Each value is written once, before it is read. A constant that is written at all is a mutable buffer.
  void check_order() {
    std::vector<bool> written;
    for (const Value& value : graph_.values)
      written.push_back(value.is_tensor() ? value.is_constant_tensor() : !value.dynamic);
    const auto write = [&](ValueId id) {
      verify(!written[id], "value {} is overwritten", id);
      written[id] = true;
    };
    const auto read = [&](ValueId id) { verify(written[id], "value {} is read before it is written", id); };
    std::ranges::for_each(graph_.inputs, write);
    for (Node& node : std::exchange(graph_.nodes, {})) {
      graph_.for_each_leaf(node.inputs, read);
      for (const ValueId id : mutated_inputs(node)) make_state(id);
      std::vector<Node> updates;
      for (ValueId& id : node.outputs) {
        make_state(id);
        if (graph_.values[id].is_state) updates.push_back(redirect(node, id));
        written.resize(graph_.values.size());
        write(id);
      }
      graph_.nodes.push_back(std::move(node));
      graph_.nodes.insert(graph_.nodes.end(), updates.begin(), updates.end());
    }
    for (const ValueId id : graph_.outputs) {
      verify(graph_.values[id].is_tensor() || graph_.values[id].kind == Value::Kind::kScalar,
             "output value {} is neither a tensor nor a number", id);
      read(id);
    }
  }

  // Gives the node a fresh result in place of the mutable buffer `id`, and returns the node that updates the buffer.
  Node redirect(const Node& node, ValueId& id) {
    const Tensor buffer = graph_.values[id].tensor;
    const ValueId state = std::exchange(id, graph_.add_tensor(buffer.dtype, buffer.sizes));
    Node update = make_node("aten::copy_", {state, id, graph_.add_scalar(Scalar(false))}, {}, node.origin);
    update.name = node.name;
    return update;
  }

  Graph graph_;
  DelegateBlob blob_;
  const vkb::Graph& root_;
  uint32_t slot_count_;
  std::set<std::string> missing_;
};

}  // namespace

Graph decode(Bytes bytes, const WeightFinder& find_weights) { return Decoder(bytes, find_weights).decode(); }

}  // namespace bpte::vulkan
