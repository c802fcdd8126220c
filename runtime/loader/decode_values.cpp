#include "program_file_generated.h"
#include "runtime/loader/decode.h"
#include "runtime/loader/flatbuffer_access.h"

namespace bpte {
namespace {

Bytes external_bytes(const ProgramFile& file, const Value& value) {
  const ExternalData::Entry& entry = file.external().at(value.text);
  if (entry.layout) {
    const DType dtype = dtype_from_file(entry.layout->scalar_type);
    require(
        dtype == value.tensor.dtype && entry.layout->sizes == value.tensor.sizes && entry.layout->order == value.order,
        "weight '{}' in {} is {} {} in order {}, but the program needs {} {} in order {}", value.text, entry.file,
        dtype, entry.layout->sizes, entry.layout->order, value.tensor.dtype, value.tensor.sizes, value.order);
  }
  require(entry.bytes.size() >= value.capacity, "weight '{}' in {} has {} bytes, but the program needs {}", value.text,
          entry.file, entry.bytes.size(), value.capacity);
  return entry.bytes.first(value.capacity);
}

Value decode_tensor(const ProgramFile& file, const pte::Tensor& stored, Graph& graph) {
  Value value = make_tensor_value(dtype_from_file(stored.scalar_type()), flat::dims(stored.sizes()),
                                  flat::dims(stored.dim_order()));
  verify(stored.storage_offset() == 0, "its storage offset is {}, not 0", stored.storage_offset());
  verify(stored.dynamism() >= 0 && stored.dynamism() <= 2, "its kind of shape is unknown");
  if (stored.dynamism() == 2) fail(Fault::kUnsupported, "its dynamic shape has no upper bound");
  value.dynamic = stored.dynamism() == 1;

  const pte::TensorExtras* extras = stored.extras();
  const bool is_external = extras != nullptr && extras->is_external() != 0;
  if (extras != nullptr) value.text = flat::text(extras->name());

  if (const pte::Allocation* allocation = stored.allocation()) {
    value.storage = Storage::kPlanned;
    value.arena = allocation->arena();
    value.offset = uint64_t{allocation->offset_high()} << 32 | allocation->offset_low();
    verify_in_arena(graph, value.arena, value.offset, value.capacity);
    verify(value.offset % size_of(real_part_of(value.tensor.dtype)) == 0, "its offset {} is not aligned", value.offset);
    if (is_external) {
      value.initial = external_bytes(file, value);
    } else if (stored.data_index() != 0) {
      value.initial =
          file.initial_value(extras != nullptr ? extras->mutable_segment() : 0, stored.data_index(), value.capacity);
    }
  } else if (is_external || stored.data_index() != 0) {
    const Bytes bytes = is_external ? external_bytes(file, value) : file.constant(stored.data_index(), value.capacity);
    value.storage = Storage::kConstant;
    value.dynamic = false;
    value.tensor.data = const_cast<std::byte*>(graph.aligned(bytes, value.tensor.dtype));
  }
  return value;
}

template <class Items, class Convert>
Value decode_list(const Items& items, const Convert& convert) {
  Value list{.kind = Value::Kind::kList};
  for (const auto item : items) list.items.push_back(convert(item));
  return list;
}

Value decode_slot(const ProgramFile& file, const pte::Slot& slot, int64_t slot_count, Graph& graph) {
  const auto scalar = [](auto value) { return Value{.kind = Value::Kind::kScalar, .scalar = Scalar(value)}; };
  const auto reference = [&](int64_t index) {
    verify(index >= 0 && index < slot_count, "it lists value {}, which does not exist", index);
    return static_cast<ValueId>(index);
  };
  if (slot.content_type() == pte::Content::Null) return {};
  verify(slot.content() != nullptr, "it is empty");
  switch (slot.content_type()) {
    case pte::Content::Int:
      return scalar(slot.content_as_Int()->value());
    case pte::Content::Bool:
      return scalar(slot.content_as_Bool()->value() != 0);
    case pte::Content::Double:
      return scalar(slot.content_as_Double()->value());
    case pte::Content::String:
      return {.kind = Value::Kind::kString, .text = std::string(flat::text(slot.content_as_String()->value()))};
    case pte::Content::Tensor:
      return decode_tensor(file, *slot.content_as_Tensor(), graph);
    case pte::Content::IntList:
      return decode_list(flat::wide_items(slot.content_as_IntList()->slots()), reference);
    case pte::Content::TensorList:
      return decode_list(flat::items(slot.content_as_TensorList()->slots()), reference);
    case pte::Content::OptionalTensorList:
      return decode_list(flat::items(slot.content_as_OptionalTensorList()->slots()),
                         [&](int32_t index) { return index == -1 ? graph.add_none() : reference(index); });
    case pte::Content::DoubleList:
      return decode_list(flat::wide_items(slot.content_as_DoubleList()->values()),
                         [&](double item) { return graph.add_scalar(Scalar(item)); });
    case pte::Content::BoolList:
      return decode_list(flat::items(slot.content_as_BoolList()->values()),
                         [&](uint8_t item) { return graph.add_scalar(Scalar(item != 0)); });
    default:
      fail(Fault::kInvalid, "its kind {} is unknown", static_cast<int>(slot.content_type()));
  }
}

}  // namespace

void verify_in_arena(const Graph& graph, uint32_t arena, uint64_t offset, uint64_t size) {
  // Arenas count from 1.
  verify(arena >= 1 && arena < graph.arena_sizes.size(), "there is no memory arena {}", arena);
  const uint64_t limit = graph.arena_sizes[arena];
  verify(offset <= limit && size <= limit - offset, "{} bytes at offset {} run past the end of arena {} ({} bytes)",
         size, offset, arena, limit);
}

void decode_values(const ProgramFile& file, const pte::Method& method, Graph& graph) {
  for (const int64_t size : flat::wide_items(method.arena_sizes())) {
    verify(size >= 0 || graph.arena_sizes.empty(), "a memory arena has size {}", size);
    graph.arena_sizes.push_back(graph.arena_sizes.empty() ? 0 : static_cast<uint64_t>(size));
  }
  const auto& slots = flat::items(method.slots());
  graph.values.reserve(slots.size() + slots.size() / 4 + 8);
  graph.values.resize(slots.size());
  for (flatbuffers::uoffset_t i = 0; i < slots.size(); ++i) {
    try {
      Value value = decode_slot(file, *slots[i], slots.size(), graph);
      graph.values[i] = std::move(value);
    } catch (const Error& error) {
      if (error.fault() == Fault::kRefused) throw;
      throw error.within(fmt::format("value {}", i));
    }
  }
  for (const Value& value : graph.values) {
    for (const ValueId item : value.items) {
      verify(graph.values[item].kind != Value::Kind::kList, "value {} is a list inside a list", item);
    }
  }
}

}  // namespace bpte
