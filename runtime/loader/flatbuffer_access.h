#pragma once

#include <flatbuffers/flatbuffers.h>

#include <algorithm>
#include <cstring>
#include <string_view>

#include "runtime/core/dims.h"
#include "runtime/core/error.h"
#include "runtime/core/memory.h"

// Checked reads of FlatBuffers and of the headers around them. An absent vector or string reads as empty.
namespace bpte::flat {

template <class T>
T read_at(Bytes bytes, size_t offset) {
  T value;
  std::memcpy(&value, checked_slice(bytes, offset, sizeof(T), "the header").data(), sizeof(T));
  return value;
}

inline bool has_tag(Bytes bytes, size_t offset, std::string_view tag) {
  return bytes.size() >= offset + tag.size() && std::memcmp(bytes.data() + offset, tag.data(), tag.size()) == 0;
}

// Leaves the identifier to the caller. `bytes` must be aligned to 8.
template <class Root>
const Root& verified_root(Bytes bytes, std::string_view what) {
  constexpr unsigned kMaxDepth = 16;
  verify(bytes.size() >= 8 && bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE, "{} cannot be {} bytes long", what,
         bytes.size());
  // A table takes at least 4 bytes, so only a file that shares tables to multiply the work passes this limit.
  const auto max_tables = static_cast<flatbuffers::uoffset_t>(bytes.size() / 4);
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size(), kMaxDepth, max_tables);
  verify(verifier.VerifyBuffer<Root>(nullptr), "{} is damaged: its FlatBuffer does not verify", what);
  return *flatbuffers::GetRoot<Root>(bytes.data());
}

template <class T>
const flatbuffers::Vector<T>& items(const flatbuffers::Vector<T>* vector) {
  alignas(8) static constexpr std::array<uint8_t, 8> kZeroLength{};
  return vector != nullptr ? *vector : *reinterpret_cast<const flatbuffers::Vector<T>*>(kZeroLength.data());
}

// The verifier checks the alignment of a vector's 4-byte length only, so 8-byte items are copied out.
template <class T>
std::vector<T> wide_items(const flatbuffers::Vector<T>* vector) {
  std::vector<T> result(items(vector).size());
  if (!result.empty()) std::memcpy(result.data(), vector->Data(), result.size() * sizeof(T));
  return result;
}

template <class T>
auto item_at(const flatbuffers::Vector<T>* vector, int64_t index, std::string_view what) {
  verify(index >= 0 && index < items(vector).size(), "there is no {} {}", what, index);
  return vector->Get(static_cast<flatbuffers::uoffset_t>(index));
}

template <class T>
const T& present(const T* table, std::string_view what) {
  verify(table != nullptr, "{} is missing", what);
  return *table;
}

inline std::string_view text(const flatbuffers::String* string) {
  return string != nullptr ? std::string_view(string->c_str(), string->size()) : std::string_view();
}

inline Bytes bytes(const flatbuffers::Vector<uint8_t>* vector) {
  return {reinterpret_cast<const std::byte*>(items(vector).Data()), items(vector).size()};
}

template <class T>
Dims dims(const flatbuffers::Vector<T>* vector) {
  verify(items(vector).size() <= kMaxRank, "rank {} is past the limit of {}", items(vector).size(), kMaxRank);
  return {items(vector).begin(), items(vector).end()};
}

}  // namespace bpte::flat
