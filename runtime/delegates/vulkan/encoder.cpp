#include "runtime/delegates/vulkan/encoder.h"

#include <algorithm>
#include <limits>

#include "runtime/core/copy.h"
#include "runtime/core/error.h"

namespace bpte::vulkan {
namespace {

// A resident tensor's address is a bit that no address of a process has, its allocation, and its offset in bytes.
constexpr uint64_t kResidentBit = uint64_t{1} << 55;
constexpr int kOffsetBits = 35;
constexpr size_t kMostAllocations = kResidentBit >> kOffsetBits;
static_assert(sizeof(uintptr_t) == sizeof(uint64_t));

uint64_t address_of(const Tensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.data); }

int64_t words_for(const Dims& sizes) {
  const auto words = static_cast<int64_t>(checked_byte_count(DType::kU8, sizes));
  if (words > std::numeric_limits<int32_t>::max())
    fail(Fault::kUnsupported, "a tensor of shape {} is too large for a GPU's 32-bit indices", sizes);
  return words;
}

}  // namespace

bool Encoder::is_resident(const Tensor& tensor) { return (address_of(tensor) & kResidentBit) != 0; }

int64_t Encoder::offset_of(const Tensor& tensor) {
  return static_cast<int64_t>(address_of(tensor) % (uint64_t{1} << kOffsetBits) / size_of(tensor.dtype));
}

int Encoder::allocation_of(const Tensor& tensor) {
  return is_resident(tensor) ? static_cast<int>(address_of(tensor) % kResidentBit >> kOffsetBits) : -1;
}

int64_t Encoder::extent_of(const Tensor& tensor) {
  int64_t extent = 1;
  for (int d = 0; d < tensor.rank(); ++d) extent += (tensor.sizes[d] - 1) * std::abs(tensor.strides[d]);
  return tensor.numel() != 0 ? extent : 0;
}

Tensor Encoder::allocate(DType dtype, const Dims& sizes, Allocation::Kind kind) {
  require(allocations.size() < kMostAllocations, "the blob needs more than {} tensors", kMostAllocations);
  const uintptr_t address = kResidentBit | allocations.size() << kOffsetBits;
  allocations.push_back({kind, words_for(sizes)});
  return Tensor::contiguous(dtype, sizes, reinterpret_cast<void*>(address));  // NOLINT(performance-no-int-to-ptr)
}

Tensor Encoder::allocate(DType dtype, const Dims& sizes, const Dims& order) {
  return Tensor::dense(dtype, sizes, order, allocate(dtype, sizes).data);
}

Tensor Encoder::lasting(DType dtype, const Dims& sizes, const Region& region) {
  Tensor tensor = allocate(dtype, sizes, Allocation::Kind::kLasting);
  allocations.back().region = region;
  return tensor;
}

Tensor Encoder::constant(DType dtype, const Dims& sizes, std::span<const Tensor> sources, int recipe,
                         const Workspace::Fill& fill) {
  std::vector<int64_t> key{recipe, words_for(sizes)};
  for (const Tensor& source : sources) {
    if (is_resident(source)) fail(Fault::kUnsupported, "quantised weights that are not constant");
    key.insert(key.end(), {static_cast<int64_t>(address_of(source)), static_cast<int>(source.dtype), source.rank()});
    key.insert(key.end(), source.sizes.begin(), source.sizes.end());
    key.insert(key.end(), source.strides.begin(), source.strides.end());
  }
  return lasting(dtype, sizes, workspace_.constant(key, words_for(sizes), fill));
}

Tensor Encoder::resident(const Tensor& tensor) {
  if (is_resident(tensor)) return tensor;
  if (tensor.numel() == 0) return allocate(tensor.dtype, tensor.sizes);
  Tensor distinct = tensor;
  for (int d = 0; d < tensor.rank(); ++d) {
    if (tensor.strides[d] == 0) distinct.sizes[d] = 1;
  }
  const auto fill = [&](std::byte* to) {
    copy(Tensor::contiguous(held_as(tensor.dtype), distinct.sizes, to), distinct);
  };
  return constant(tensor.dtype, distinct.sizes, {&distinct, 1}, -1, fill).expanded(tensor.sizes);
}

bool Encoder::is_whole(const Tensor& tensor) const {
  if (!is_resident(tensor)) return false;
  const Allocation& allocation = allocations[allocation_of(tensor)];
  return allocation.kind == Allocation::Kind::kTransient && tensor.numel() == allocation.words && tensor.is_dense();
}

int32_t Encoder::bind(Dispatch& dispatch, int binding, const Tensor& tensor) const {
  if (tensor.numel() == 0) return 0;
  int64_t lowest = offset_of(tensor);
  for (int d = 0; d < tensor.rank(); ++d) lowest += (tensor.sizes[d] - 1) * std::min<int64_t>(tensor.strides[d], 0);
  const int64_t extent = extent_of(tensor);
  const int allocation = allocation_of(tensor);
  verify(lowest >= 0 && lowest + extent <= allocations.at(allocation).words,
         "a tensor of shape {} and strides {} reaches outside its memory", tensor.sizes, tensor.strides);
  if (!fits(extent)) {
    fail(Fault::kUnsupported, "a tensor of shape {} is past this GPU's limit of {} bytes for a buffer", tensor.sizes,
         limits().binding_words * kWordBytes);
  }
  const int64_t begin = lowest / kAlignmentWords * kAlignmentWords;
  dispatch.bindings[binding] = {allocation, begin, round_up(lowest + extent, 4)};
  return static_cast<int32_t>(offset_of(tensor) - begin);
}

void Encoder::add(Dispatch dispatch, int64_t threads, int64_t loop_steps) {
  if (loop_steps >= limits().loop_steps) {
    fail(Fault::kUnsupported, "a loop of {} steps is past this driver's limit of {}", loop_steps, limits().loop_steps);
  }
  dispatch.groups = divide_up(threads, dispatch.variant.group_size);
  dispatch.nodes = {node_};
  dispatches.push_back(std::move(dispatch));
}

Tensor Encoder::add_alarm(std::function<void(int64_t)> raise) {
  alarms.push_back({allocate(DType::kI32, {2}, Allocation::Kind::kShared), node_, std::move(raise)});
  return alarms.back().words;
}

void Encoder::open(const Tensor& tensor) {
  if (fuses_ && is_whole(tensor))
    allocations[allocation_of(tensor)].open_dispatch = static_cast<int>(dispatches.size()) - 1;
}

void Encoder::close(const Tensor& tensor) {
  if (is_resident(tensor)) allocations[allocation_of(tensor)].open_dispatch = -1;
}

Dispatch* Encoder::product_of(const Tensor& tensor) {
  const int index = is_whole(tensor) ? allocations[allocation_of(tensor)].open_dispatch : -1;
  if (index < 0) return nullptr;
  Dispatch& product = dispatches[index];
  // It cannot move past a change to a mutable buffer that it reads.
  const bool is_pinned = std::any_of(dispatches.begin() + index + 1, dispatches.end(), [&](const Dispatch& later) {
    return later.groups != 0 &&
           std::ranges::count(product.bindings, later.bindings[0].allocation, &Binding::allocation) != 0;
  });
  return is_pinned ? nullptr : &product;
}

Dispatch& Encoder::extend_product(const Tensor& tensor) {
  int& index = allocations[allocation_of(tensor)].open_dispatch;
  Dispatch product = dispatches[index];
  dispatches[index].groups = 0;
  if (product.nodes.back() != node_) product.nodes.push_back(node_);
  index = static_cast<int>(dispatches.size());
  return dispatches.emplace_back(std::move(product));
}

}  // namespace bpte::vulkan
