#include "host/etdump/etdump_writer.h"

#include <fmt/core.h>

#include <map>
#include <optional>
#include <set>

#include "bundled/etdump/event_names.h"
#include "etdump_file_generated.h"
#include "host/operator_names.h"
#include "host/printable.h"
#include "runtime/core/copy.h"

namespace bpte {
namespace {

using flatbuffers::Offset;
using Kind = TraceSite::Kind;

constexpr size_t kLargestDumpBytes = size_t{1} << 30;
constexpr size_t kTensorAlignment = 64;

// The same numbers in a dtype that the Inspector can read. A complex tensor gains a last dimension of 2.
Tensor readable(Tensor tensor, Buffer& storage) {
  if (is_complex(tensor.dtype)) tensor = tensor.as_real_pairs();
  const bool is_exotic_real = fits_f32(tensor.dtype) && tensor.dtype != DType::kF16;
  const DType dtype = is_exotic_real ? DType::kF32 : tensor.dtype == DType::kU32 ? DType::kI64 : tensor.dtype;
  if (dtype == tensor.dtype) return tensor;
  storage = Buffer(checked_byte_count(dtype, tensor.sizes));
  const Tensor wide = Tensor::contiguous(dtype, tensor.sizes, storage.data());
  plain_copy(wide, tensor);
  return wide;
}

std::string joined_names(const TraceSite& site) {
  std::string text(without_namespace(site.name));
  for (const TraceSite::Fused& fused : site.fused) text.append(etdp::kFusedJoint).append(without_namespace(fused.name));
  return text;
}

class Writer final : public EtdumpWriter {
 public:
  explicit Writer(std::function<void(Bytes)> append) : append_(std::move(append)) {}

  // The Inspector merges blocks that look alike and then insists that their values are equal, so each try at a case
  // has a name of its own, and so have the repeats after a block with values.
  void block(const TraceBlock& block) override {
    close_block();
    if (is_full()) return;
    if (block.phase == TraceBlock::Phase::kLoad) {
      open_ = {"Default", -1};
      return;
    }
    if (block.round == 0) {
      ++tries_[block.case_index];
      has_values_ = false;
    }
    std::string name(block.phase == TraceBlock::Phase::kWarmUp ? etdp::kWarmUpBlock : "Execute");
    if (const int tries = tries_[block.case_index]; tries > 1) name += fmt::format(", try {}", tries);
    if (has_values_) name += ", repeats";
    open_ = {name, static_cast<int32_t>(block.case_index)};
  }

  void span(const TraceSite& site, uint64_t start, uint64_t end) override {
    if (!open_ || is_full()) return;
    if (site.is_inside_delegate()) return add_delegate_span(site, start, end);
    delegate_events_ = 0;
    delegate_nodes_.clear();
    if (site.kind == Kind::kKernel) {
      for (const TraceSite::Fused& fused : site.fused) {
        add_span(fmt::format("{}{}", etdp::kFusedPrefix, without_namespace(fused.name)), 0, fused.id, start, start);
      }
      add_span(std::string(etdp::kKernelPrefix) + joined_names(site), 0, site.instruction, start, end);
    }
    const bool is_instruction = site.kind >= Kind::kKernel;
    add_span(etdp::kEventNames[static_cast<size_t>(site.kind)], is_instruction ? 0 : -1,
             is_instruction ? site.instruction : 0, start, end);
  }

  void value(const TraceSite& site, const Argument& argument) override {
    if (!open_ || is_full()) return;
    has_values_ = true;
    const bool is_output = site.kind == Kind::kExecute;
    const auto value = put(argument, is_output ? etdp::CreateFlag(builder_, true) : 0);
    const auto logged =
        etdp::CreateLoggedValue(builder_, is_output ? UINT64_MAX : 0, is_output ? 0 : site.instruction, value);
    events_.push_back(etdp::CreateEvent(builder_, 0, logged));
  }

  Bytes finish() override {
    close_block();
    etdp::FinishSizePrefixedDumpBuffer(builder_, etdp::CreateDump(builder_, 0, builder_.CreateVector(blocks_)));
    return std::as_bytes(std::span(builder_.GetBufferPointer(), builder_.GetSize()));
  }

  bool is_full() const override { return builder_.GetSize() > kLargestDumpBytes; }

 private:
  struct OpenBlock {
    std::string name;
    int32_t case_index;
  };

  // The Inspector reads the file as UTF-8.
  Offset<flatbuffers::String> put(std::string_view text) {
    const auto known = strings_.find(text);
    if (known != strings_.end()) return known->second;
    return strings_[std::string(text)] = builder_.CreateString(printable(text));
  }

  Offset<etdp::Value> put(const Argument& argument, Offset<etdp::Flag> is_output) {
    using etdp::ValueKind;
    if (const auto* tensor = std::get_if<Tensor>(&argument)) {
      return etdp::CreateValue(builder_, ValueKind::Tensor, put(*tensor), 0, 0, 0, is_output);
    }
    const auto& scalar = std::get<Scalar>(argument);
    if (scalar.is_real()) {
      return etdp::CreateValue(builder_, ValueKind::Real, 0, 0, etdp::CreateReal(builder_, scalar.real()), 0,
                               is_output);
    }
    if (scalar.dtype() == DType::kBool) {
      return etdp::CreateValue(builder_, ValueKind::Flag, 0, 0, 0, etdp::CreateFlag(builder_, scalar.flag()),
                               is_output);
    }
    return etdp::CreateValue(builder_, ValueKind::Integer, 0, etdp::CreateInteger(builder_, scalar.integer()), 0, 0,
                             is_output);
  }

  Offset<etdp::Tensor> put(const Tensor& given) {
    Buffer storage;
    const Tensor tensor = readable(given, storage);
    const size_t size = tensor.byte_count();
    const int64_t offset = size > 0 ? buffer_size_ : -1;
    static constexpr std::array<std::byte, kTensorAlignment> kZeros{};
    const Bytes padding = Bytes(kZeros).first(-size % kTensorAlignment);
    append_({tensor.data, size});
    append_(padding);
    buffer_size_ += static_cast<int64_t>(size + padding.size());
    const auto sizes = builder_.CreateVector(tensor.sizes.begin(), tensor.rank());
    const auto strides = builder_.CreateVector(tensor.strides.begin(), tensor.rank());
    return etdp::CreateTensor(builder_, static_cast<int8_t>(tensor.dtype), sizes, strides, offset);
  }

  void add_span(std::string_view name, int32_t chain, int32_t instruction, uint64_t start, uint64_t end) {
    events_.push_back(
        etdp::CreateEvent(builder_, etdp::CreateSpan(builder_, put(name), chain, instruction, -1, 0, 0, start, end)));
  }

  // A GPU delegate's map in an ETRecord is keyed by node. The Inspector keeps one event for each id, so a node's later
  // dispatches get labels, as XNNPACK's operators do.
  void add_delegate_span(const TraceSite& site, uint64_t start, uint64_t end) {
    const bool on_gpu = site.kind == Kind::kGpuDispatch;
    const bool by_node = on_gpu && site.node >= 0 && delegate_nodes_.insert(site.node).second;
    const auto label = by_node ? 0 : put(fmt::format("{} #{}", joined_names(site), delegate_events_));
    ++delegate_events_;
    const auto note = on_gpu ? put(std::string(etdp::kGpuNotePrefix) + site.name) : 0;
    events_.push_back(
        etdp::CreateEvent(builder_, etdp::CreateSpan(builder_, 0, 0, site.instruction, by_node ? site.node : -1, label,
                                                     Offset<flatbuffers::Vector<uint8_t>>(note.o), start, end)));
  }

  // The Inspector cannot list a block without events.
  void close_block() {
    if (events_.empty()) return open_.reset();
    const auto events = builder_.CreateVector(events_);
    blocks_.push_back(etdp::CreateBlock(builder_, put(open_->name), open_->case_index, events));
    events_.clear();
    open_.reset();
  }

  const std::function<void(Bytes)> append_;
  flatbuffers::FlatBufferBuilder builder_;
  std::map<std::string, Offset<flatbuffers::String>, std::less<>> strings_;
  std::vector<Offset<etdp::Block>> blocks_;
  std::vector<Offset<etdp::Event>> events_;
  std::optional<OpenBlock> open_;
  std::map<uint32_t, int> tries_;
  bool has_values_ = false;  // In this try at the case.
  int64_t buffer_size_ = 0;
  // Of the delegate call that is under way.
  int delegate_events_ = 0;
  std::set<int32_t> delegate_nodes_;
};

}  // namespace

std::unique_ptr<EtdumpWriter> make_etdump_writer(std::function<void(Bytes)> append) {
  return std::make_unique<Writer>(std::move(append));
}

}  // namespace bpte
