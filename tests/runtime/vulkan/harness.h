#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "runtime/delegates/vulkan/delegate.h"
#include "tests/runtime/support.h"

namespace bpte::testing {

// Chooses the limits of the GPU that is opened next. The validation layer is always on.
void use_baseline(bool baseline);
// Runs `body` with the device's own limits and with those of Vulkan 1.1.
void for_each_profile(const std::function<void()>& body);

// A builder's graph as a delegate's blob. Its inputs are the varying tensors, and its outputs the unread results.
class Blob {
 public:
  explicit Blob(const Builder& builder, const LoadOptions& options = {});

  // The tensor that is passed for input i.
  Tensor& input(int i) { return outer_.values[i].tensor; }
  // The outputs, one after another, in logical order.
  std::vector<double> run();

 private:
  Graph outer_;
  Node node_;
  Call call_{outer_, node_};
  vulkan::Workspace workspace_;
  std::unique_ptr<Delegate> delegate_;
};

// Runs every node on its reference kernel.
LoadOptions all_on_cpu();

// Holds the GPU against the reference kernels, within tolerance * (1 + |expected|).
void check_against_cpu(const Builder& builder, double tolerance = 2e-5);
// The same for graphs from many seeds, in each profile.
void check_against_cpu(int seeds, const std::function<void(Builder&)>& build, double tolerance = 2e-5);

// An input that reaches its reader through a view with its dimensions in a random order.
ValueId strided_input(Builder& builder, DType dtype, const Dims& sizes, bool special = false);
// Adds a node with one result, and returns that.
ValueId apply(Builder& builder, std::string_view row, std::vector<ValueId> inputs, DType dtype, int rank);

// Gives a variable, such as one of volk's function pointers, another value for a while.
template <class T>
class Replaced {
 public:
  Replaced(T& variable, std::type_identity_t<T> value) : variable_(variable), old_(std::exchange(variable, value)) {}
  ~Replaced() { variable_ = old_; }
  Replaced(const Replaced&) = delete;

 private:
  T& variable_;
  T old_;
};

}  // namespace bpte::testing
