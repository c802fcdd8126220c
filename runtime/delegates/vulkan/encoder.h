#pragma once

#include <array>
#include <cstring>
#include <functional>
#include <span>
#include <vector>

#include "runtime/delegates/vulkan/device/workspace.h"
#include "runtime/graph/graph.h"

namespace bpte::vulkan {

// The room of one or more tensors. Where it lies is settled when all the dispatches are known.
struct Allocation {
  enum class Kind : uint8_t {
    kTransient,
    kShared,   // The CPU writes it before a run or reads it after.
    kLasting,  // In `region`.
  };

  Kind kind;
  int64_t words;
  Region region;
  // The product that fills it, while that can still take on the work of the allocation's one reader; otherwise -1.
  int open_dispatch = -1;
};

// Words [begin, end) of an allocation.
struct Binding {
  int allocation = -1;
  int64_t begin = 0;
  int64_t end = 0;
};

struct Dispatch {
  Variant variant;
  int64_t groups = 0;
  std::array<Binding, kBindingCount> bindings;
  std::array<std::byte, kParameterBytes> parameters{};
  // The nodes whose work it does: one, and those fused into it.
  std::vector<const Node*> nodes;

  template <class Parameters>
  void set_parameters(const Parameters& values) {
    static_assert(sizeof(Parameters) <= kParameterBytes);
    std::memcpy(parameters.data(), &values, sizeof(Parameters));
  }
};

// Two shared words that a dispatch sets to 1 and a value when it finds bad data.
struct Alarm {
  Tensor words;
  const Node* node;
  // Throws.
  std::function<void(int64_t value)> raise;
};

// The dtype in whose words the GPU holds a tensor of `dtype`.
constexpr DType held_as(DType dtype) { return is_floating(dtype) ? DType::kF32 : DType::kI32; }

// Gathers the dispatches of some nodes for their present shapes.
//
// A tensor on the GPU is an ordinary Tensor whose `data` names an allocation and a place in it, and is never read.
// So the view functions of the operator table work on it, and cost nothing. Any other tensor is a constant.
class Encoder {
 public:
  Encoder(Workspace& workspace, bool fuses) : workspace_(workspace), fuses_(fuses) {}

  static bool is_resident(const Tensor& tensor);
  // In elements, from the start of its allocation.
  static int64_t offset_of(const Tensor& tensor);
  static int allocation_of(const Tensor& tensor);
  // How many words lie from its first element in memory to its last.
  static int64_t extent_of(const Tensor& tensor);

  const Limits& limits() const { return workspace_.gpu().limits; }
  void begin(const Node& node) { node_ = &node; }

  Tensor allocate(DType dtype, const Dims& sizes, Allocation::Kind kind = Allocation::Kind::kTransient);
  Tensor allocate(DType dtype, const Dims& sizes, const Dims& order);
  Tensor lasting(DType dtype, const Dims& sizes, const Region& region);
  // The tensor itself, or the GPU's copy of a constant.
  Tensor resident(const Tensor& tensor);
  // Contiguous, and made from `sources` once for the method. `recipe` tells apart what is made from the same ones.
  Tensor constant(DType dtype, const Dims& sizes, std::span<const Tensor> sources, int recipe,
                  const Workspace::Fill& fill);
  // Whether the tensor is all of a transient allocation.
  bool is_whole(const Tensor& tensor) const;

  // Whether a binding can hold this many words, wherever they start.
  bool fits(int64_t words) const { return words + 2 * kAlignmentWords <= limits().binding_words; }
  // Returns where the resident tensor starts within the binding. Throws kUnsupported if it does not fit.
  int32_t bind(Dispatch& dispatch, int binding, const Tensor& tensor) const;
  // `loop_steps` is the most times that the loops of one thread repeat.
  void add(Dispatch dispatch, int64_t threads, int64_t loop_steps);
  // Returns the alarm's words.
  Tensor add_alarm(std::function<void(int64_t)> raise);

  // Says that the last dispatch is a product that fills the tensor.
  void open(const Tensor& tensor);
  // Says that more than one node may read the tensor.
  void close(const Tensor& tensor);
  // The open product that fills the tensor, or null.
  Dispatch* product_of(const Tensor& tensor);
  // Gives that product the present node's work as well, and moves it after all the other dispatches.
  Dispatch& extend_product(const Tensor& tensor);

  std::vector<Allocation> allocations;
  // Those with no groups have moved.
  std::vector<Dispatch> dispatches;
  std::vector<Alarm> alarms;

 private:
  Workspace& workspace_;
  bool fuses_;
  const Node* node_ = nullptr;
};

}  // namespace bpte::vulkan
