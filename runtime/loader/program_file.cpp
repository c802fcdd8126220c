#include "runtime/loader/program_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "program_file_generated.h"
#include "runtime/loader/flatbuffer_access.h"

namespace bpte {
namespace {

struct Sections {
  Bytes flatbuffer;
  Bytes segments;
};

// A program whose segments are all empty has no extended header.
Sections split(Bytes bytes) {
  verify(flat::has_tag(bytes, 4, "ET"), "the program is not a .pte file");
  verify(flat::has_tag(bytes, 4, "ET12"), "the program is in a .pte format other than ET12, which this bpte reads");
  if (!flat::has_tag(bytes, 8, "eh00")) return {bytes, {}};
  const Bytes flatbuffer = checked_slice(bytes, 0, flat::read_at<uint64_t>(bytes, 16), "the program");
  const auto base = flat::read_at<uint64_t>(bytes, 24);
  verify(base <= bytes.size(), "the program's segments start at byte {}, past the end of its {} bytes", base,
         bytes.size());
  const bool states_size = flat::read_at<uint32_t>(bytes, 12) >= 32;
  const uint64_t size = states_size ? flat::read_at<uint64_t>(bytes, 32) : bytes.size() - base;
  return {flatbuffer, checked_slice(bytes, base, size, "the program's segment data")};
}

}  // namespace

ProgramFile::ProgramFile(Bytes bytes, std::span<const DataFile> data_files) : external_(data_files) {
  const Sections sections = split(bytes);
  root_ = &flat::verified_root<pte::Program>(sections.flatbuffer, "the program");
  verify(root_->version() == 0, "the program's format version {} is newer than this bpte reads", root_->version());
  for (const pte::Segment* stored : flat::items(root_->segments())) {
    segments_.push_back(stored->size() == 0
                            ? bytes.first(0)
                            : checked_slice(sections.segments, stored->offset(), stored->size(), "a segment"));
  }
  if (root_->constants() != nullptr) constant_offsets_ = flat::wide_items(root_->constants()->offsets());
  for (const pte::SegmentParts* parts : flat::items(root_->initial_values())) {
    initial_offsets_.push_back(flat::wide_items(parts->offsets()));
  }
  for (const pte::NamedSegment* named : flat::items(root_->named_data())) {
    named_.emplace(flat::text(named->key()), segment(named->segment()));
  }
}

std::vector<std::string> ProgramFile::method_names() const {
  std::vector<std::string> names;
  for (const pte::Method* method : flat::items(root_->methods())) names.emplace_back(flat::text(method->name()));
  return names;
}

const pte::Method& ProgramFile::method(std::string_view name) const {
  for (const pte::Method* method : flat::items(root_->methods())) {
    if (flat::text(method->name()) == name) return *method;
  }
  fail(Fault::kInvalid, "the program has no method '{}'; it has: {}", name,
       fmt::to_string(fmt::join(method_names(), ", ")));
}

Bytes ProgramFile::segment(uint32_t index) const {
  verify(index < segments_.size(), "there is no segment {}", index);
  return segments_[index];
}

Bytes ProgramFile::constant(uint32_t index, size_t size) const {
  if (constant_offsets_.empty()) {
    const Bytes stored = flat::bytes(flat::item_at(root_->inline_constants(), index, "constant")->bytes());
    return checked_slice(stored, 0, size, "a constant");
  }
  verify(index < constant_offsets_.size(), "there is no constant {}", index);
  return checked_slice(segment(root_->constants()->segment()), constant_offsets_[index], size, "a constant");
}

Bytes ProgramFile::initial_value(uint64_t segment_index, uint32_t index, size_t size) const {
  verify(segment_index < initial_offsets_.size() && index < initial_offsets_[segment_index].size(),
         "there is no initial value {}", index);
  const Bytes stored = segment(root_->initial_values()->Get(segment_index)->segment());
  return checked_slice(stored, initial_offsets_[segment_index][index], size, "an initial value");
}

Bytes ProgramFile::blob(const pte::Delegate& delegate) const {
  const pte::BlobReference& reference = flat::present(delegate.blob(), "its blob");
  verify(reference.in_segment() == 0 || reference.in_segment() == 1, "its blob is in an unknown place");
  if (reference.in_segment() == 1) return segment(reference.index());
  return flat::bytes(flat::item_at(root_->inline_blobs(), reference.index(), "inline blob")->bytes());
}

Bytes ProgramFile::delegate_weights(std::string_view key) const {
  const auto own = named_.find(key);
  return own != named_.end() && external_.find(key) == nullptr ? own->second : external_.at(key).bytes;
}

}  // namespace bpte
