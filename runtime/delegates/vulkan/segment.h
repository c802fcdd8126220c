#pragma once

#include <map>
#include <optional>
#include <vector>

#include "runtime/delegates/vulkan/recording.h"
#include "runtime/graph/operator.h"

namespace bpte::vulkan {

// A blob as it runs. Tensors pass between its steps through the CPU's memory; mutable buffers stay on the GPU.
struct Running {
  // A copy of the blob's graph. Each step points the values that it uses at its own memory.
  Graph graph;
  // For each value.
  std::vector<int> reads;
  std::vector<bool> mutated;
  std::vector<Tensor> on_cpu;
  std::map<ValueId, Region> state;
  // Its shapes are all the file's own, so one that does not fit means a damaged file.
  bool is_static;
  bool fuses;
  bool traced;
};

// Nodes that run on the GPU in one submission. It is recorded again only when a shape or a number changes.
class Segment {
 public:
  // `needed_later` says for each value whether something after these nodes reads it.
  Segment(Running& running, Workspace& workspace, std::vector<const Node*> nodes,
          const std::vector<bool>& needed_later);

  // For the present sizes of its inputs.
  void prepare();
  // Leaves the outputs in `on_cpu`, in memory that lasts until the next segment runs.
  void run();
  // Gives the spans of the last run.
  void trace(Tracer& tracer, int32_t instruction) { recording_->trace(tracer, instruction); }

  std::span<const ValueId> outputs() const { return outputs_; }

 private:
  void record();
  void encode(Encoder& encoder, const Node& node);
  void take_view(Encoder& encoder, const Call& call) const;
  void settle_output(Encoder& encoder, const Node& node, ValueId id);

  Running& running_;
  Workspace& workspace_;
  std::vector<const Node*> nodes_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> numbers_;
  std::vector<ValueId> outputs_;
  std::vector<Tensor> shared_inputs_;
  std::vector<Tensor> shared_outputs_;
  std::optional<Recording> recording_;
  // The sizes and numbers that it was recorded for, and room to gather the present ones.
  std::vector<int64_t> recorded_for_;
  std::vector<int64_t> present_;
};

}  // namespace bpte::vulkan
