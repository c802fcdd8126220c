#include "runtime/delegates/xnnpack/operator_trace.h"

#include <algorithm>
#include <string>

#include "runtime/delegates/xnnpack/nodes.h"
#include "runtime/passes/passes.h"
#include "runtime/trace/node_site.h"

namespace bpte::xnnpack {
namespace {

using enum Form;

std::vector<std::string> library_operators(xnn_runtime_t runtime) {
  size_t size = 0;
  xnn_get_runtime_profiling_info(runtime, xnn_profile_info_operator_name, 0, nullptr, &size);
  std::string text(size, '\0');
  check_xnnpack(xnn_get_runtime_profiling_info(runtime, xnn_profile_info_operator_name, size, text.data(), &size),
                "name its operators");
  std::vector<std::string> names;
  for (size_t at = 0; at < text.size(); at += names.back().size() + 1) names.emplace_back(text.c_str() + at);
  return names;
}

bool takes_bounds(Form form) { return form >= kLinear && form <= kMaxPooling; }

int64_t multiply_adds(const Call& call) {
  const Tensor& input = call.item(kTensors, 0).tensor;
  const Form form = kind_of(call).form;
  if (form == kLinear || form == kBatchProduct) return call.output().numel() * input.sizes.back();
  if (form != kConvolution && form != kDepthwise && form != kTransposedConvolution) return 0;
  const Dims window = call.integers(kFirst);
  const int64_t taps = window[kKernelY] * window[kKernelX];
  if (form == kTransposedConvolution) return input.numel() * taps * window[kGroupOutputs];
  return call.output().numel() * taps * (form == kDepthwise ? 1 : window[kGroupInputs]);
}

// The library does not say which nodes it fused or dropped, so this works that out by its rules.
class SurvivingNodes {
 public:
  explicit SurvivingNodes(Graph& body)
      : body_(body), reads_(count_reads(body)), writer_(body.values.size(), -1), reader_(body.values.size(), -1) {
    for (int i = 0; i < std::ssize(body.nodes); ++i) {
      for (const ValueId id : body.nodes[i].outputs) writer_[id] = i;
      for (const ValueId id : call(i).value(kTensors).items) reader_[id] = i;
    }
  }

  std::vector<TraceSite> sites() const {
    const int count = static_cast<int>(body_.nodes.size());
    std::vector<int> host(count);
    std::vector<TraceSite> all;
    for (int i = 0; i < count; ++i) {
      const int other = absorber_of(i);
      host[i] = other < i ? host[other] : other;
      all.push_back(site_of(body_, body_.nodes[i], TraceSite::Kind::kDelegateOperator));
      all[i].node = body_.nodes[i].origin;
      all[i].flops = 2 * multiply_adds(call(i));
    }
    for (int i = 0; i < count; ++i) {
      if (host[i] != i) all[host[i]].fused.push_back({all[i].node, all[i].name});
    }
    std::vector<TraceSite> result;
    for (int i = 0; i < count; ++i) {
      const std::vector<ValueId>& outputs = body_.nodes[i].outputs;
      if (host[i] == i && (outputs.size() > 1 || reads_[outputs[0]] > 0)) result.push_back(std::move(all[i]));
    }
    return result;
  }

 private:
  Call call(int node) const { return {body_, body_.nodes[node]}; }
  Form form_of(int node) const { return kind_of(call(node)).form; }
  bool is_clamp(int node) const { return form_of(node) == kUnary && kind_of(call(node)).operation == xnn_unary_clamp; }

  bool pads_image_with_zeros(int node) const {
    const Call pad = call(node);
    const auto is_spatial = [](const Dims& sides) { return sides.size() == 4 && sides[0] == 0 && sides[3] == 0; };
    return form_of(node) == kPad && pad.real(kFactor) == 0 && pad.output().dtype != DType::kF16 &&
           is_spatial(pad.integers(kFirst)) && is_spatial(pad.integers(kSecond));
  }

  // The node itself if it stays.
  int absorber_of(int node) const {
    const ValueId input = call(node).value(kTensors).items[0];
    const ValueId output = body_.nodes[node].outputs[0];
    const int before = reads_[input] == 1 ? writer_[input] : -1;
    const int after = reads_[output] == 1 ? reader_[output] : -1;
    if (before >= 0 && is_clamp(node) && (takes_bounds(form_of(before)) || is_clamp(before))) return before;
    if (form_of(node) == kCopy) return before >= 0 ? before : after >= 0 ? after : node;
    const bool feeds_convolution = after >= 0 && (form_of(after) == kConvolution || form_of(after) == kDepthwise);
    return feeds_convolution && pads_image_with_zeros(node) ? after : node;
  }

  Graph& body_;
  std::vector<int> reads_;
  std::vector<int> writer_;
  std::vector<int> reader_;
};

bool does_arithmetic(const std::string& library_name) {
  return std::ranges::any_of(std::array{"onvolution", "Fully Connected", "Matrix Multiply"},
                             [&](const char* word) { return library_name.find(word) != std::string::npos; });
}

}  // namespace

OperatorTrace::OperatorTrace(xnn_runtime_t runtime, Graph& body, int32_t instruction, Tracer& tracer)
    : runtime_(runtime) {
  const std::vector<std::string> names = library_operators(runtime);
  std::vector<TraceSite> sites = SurvivingNodes(body).sites();
  // A version of the library with other rules leaves its operators under its own names, tied to no node.
  const bool agrees = std::ranges::equal(sites, names, [](const TraceSite& site, const std::string& name) {
    return site.output_elements == 0 || (site.flops > 0) == does_arithmetic(name);
  });
  for (size_t i = 0; i < names.size(); ++i) {
    TraceSite site = agrees ? std::move(sites[i]) : TraceSite{TraceSite::Kind::kDelegateOperator, names[i]};
    site.instruction = instruction;
    site.implementation = names[i];
    sites_.push_back(tracer.define(site));
  }
  microseconds_.resize(sites_.size());
}

void OperatorTrace::add_spans(uint64_t start, Tracer& tracer) {
  size_t size = microseconds_.size() * sizeof(uint64_t);
  check_xnnpack(
      xnn_get_runtime_profiling_info(runtime_, xnn_profile_info_operator_timing, size, microseconds_.data(), &size),
      "give its timings");
  for (size_t i = 0; i < sites_.size(); ++i) {
    const uint64_t end = start + microseconds_[i] * 1000;
    tracer.span(sites_[i], start, end);
    start = end;
  }
}

}  // namespace bpte::xnnpack
