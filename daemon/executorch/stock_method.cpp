#include "daemon/executorch/stock_method.h"

#include <executorch/extension/memory_allocator/malloc_memory_allocator.h>
#include <executorch/extension/tensor/tensor_ptr.h>
#include <executorch/extension/threadpool/threadpool_guard.h>

#include <algorithm>
#include <optional>

#include "daemon/executorch/stock_tracer.h"
#include "runtime/core/copy.h"
#include "runtime/core/threads.h"

namespace bpte {
namespace {

namespace extension = executorch::extension;

// The runtime's index of arena 2.
constexpr size_t kSharedArena = 1;

// One load of the method, with all that the runtime keeps pointers into.
struct Instance {
  extension::MallocMemoryAllocator lasting;
  extension::MallocMemoryAllocator temporary;
  std::vector<stock::Span<uint8_t>> arenas;
  std::optional<stock::HierarchicalAllocator> planned;
  std::optional<stock::MemoryManager> memory;
  std::optional<stock::Method> method;
};

// An input in the layout that the method declares, as the runtime copies or borrows its bytes without looking.
struct StagedInput {
  Buffer bytes;
  extension::TensorPtr tensor;
};

class StockMethod final : public Method {
 public:
  StockMethod(const StockContext& context, std::string name, MethodOutline outline)
      : context_(context),
        name_(std::move(name)),
        outline_(std::move(outline)),
        meta_(checked(context.program.method_meta(name_.c_str()), "find the method")),
        tracer_(make_stock_tracer(outline_.instructions, context.options)),
        inputs_(meta_.num_inputs()),
        outputs_(meta_.num_outputs()) {
    size_t total = 0;
    for (size_t i = 0; i < meta_.num_memory_planned_buffers(); ++i) {
      const auto size = static_cast<size_t>(checked(meta_.memory_planned_buffer_size(i), "size an arena"));
      total += size;
      require(context.options.memory_limit == 0 || total <= context.options.memory_limit,
              "its memory plan needs more than the {} bytes that the device allows", context.options.memory_limit);
      std::shared_ptr<Buffer> own;
      std::shared_ptr<Buffer>& arena = context.options.share_state && i == kSharedArena ? context.shared_arena : own;
      if (!arena) arena = std::make_shared<Buffer>(size);
      require(arena->size() >= size, "the methods' shared arenas differ in size");
      arenas_.push_back(arena);
    }
    load();
  }

  const MethodInfo& info() const override { return outline_.info; }

  std::span<const Argument> execute(std::span<const Argument> inputs) override {
    require(inputs.size() == inputs_.size(), "the method takes {} inputs and {} were given", inputs_.size(),
            inputs.size());
    clear_stock_log();
    // A failed execution leaves the runtime's method part of the way through.
    if (!instance_) load();
    try {
      limit_threads();
      stock::Method& method = *instance_->method;
      for (size_t i = 0; i < inputs.size(); ++i) checked(method.set_input(stage(i, inputs[i]), i), "take an input");
      checked(method.execute(), "execute the method");
      for (size_t i = 0; i < outputs_.size(); ++i) outputs_[i] = argument_of(method.get_output(i));
    } catch (...) {
      instance_.reset();
      throw;
    }
    return outputs_;
  }

  // The runtime does not say where its mutable buffers are, so the state is all of its planned memory.
  State save_state() override {
    State state;
    for (const auto& arena : arenas_) state.emplace_back(arena->bytes());
    return state;
  }

  void restore_state(const State& state) override {
    for (size_t i = 0; i < arenas_.size(); ++i) std::ranges::copy(state[i].bytes(), arenas_[i]->data());
  }

  void reset_state() override {
    for (const auto& arena : arenas_) std::fill_n(arena->data(), arena->size(), std::byte{0});
    load();
  }

 private:
  // The runtime's pool has a thread for each core, and can only be used or not.
  static void limit_threads() { extension::threadpool::NoThreadPoolGuard::set_enabled(thread_count() == 1); }

  void load() {
    limit_threads();
    instance_.reset();
    auto instance = std::make_unique<Instance>();
    for (const auto& arena : arenas_) instance->arenas.emplace_back(arena->as<uint8_t>(), arena->size());
    instance->planned.emplace(stock::Span(instance->arenas.data(), instance->arenas.size()));
    instance->memory.emplace(&instance->lasting, &*instance->planned, &instance->temporary);
    stock::Method& method = instance->method.emplace(
        checked(context_.program.load_method(name_.c_str(), &*instance->memory, tracer_.get(), context_.weights),
                "load the method"));
    output_memory_.clear();
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (!method.get_output(i).isTensor()) continue;
      const stock::TensorInfo output = checked(meta_.output_tensor_meta(i), "describe an output");
      if (output.is_memory_planned() || method.get_output(i).toTensor().const_data_ptr() != nullptr) continue;
      checked(method.set_output_data_ptr(output_memory_.emplace_back(output.nbytes()).data(), output.nbytes(), i),
              "take an output buffer");
    }
    instance_ = std::move(instance);
  }

  stock::EValue stage(size_t i, const Argument& argument) {
    const stock::Tag tag = checked(meta_.input_tag(i), "describe an input");
    const auto* given = std::get_if<Tensor>(&argument);
    require((given != nullptr) == (tag == stock::Tag::Tensor), "input {}: the method takes {} there", i,
            given != nullptr ? "no tensor" : "a tensor");
    if (const auto* number = std::get_if<Scalar>(&argument)) {
      return number->is_real()                 ? stock::EValue(number->real())
             : number->dtype() == DType::kBool ? stock::EValue(number->flag())
                                               : stock::EValue(number->integer());
    }
    if (given == nullptr) return {};

    const stock::TensorInfo declared = checked(meta_.input_tensor_meta(i), "describe an input");
    const Dims bound(declared.sizes().begin(), declared.sizes().end());
    const DType dtype = dtype_from_file(static_cast<int64_t>(declared.scalar_type()));
    require(given->dtype == dtype && std::ranges::equal(given->sizes, bound, std::less_equal()),
            "input {}: {} {} does not fit the method's {} {}", i, given->dtype, given->sizes, dtype, bound);
    StagedInput& input = inputs_[i];
    if (input.bytes.data() == nullptr) input.bytes = Buffer(declared.nbytes());
    const Dims order(declared.dim_order().begin(), declared.dim_order().end());
    const Tensor staged = Tensor::dense(dtype, given->sizes, order, input.bytes.data());
    copy(staged, *given);
    input.tensor = extension::make_tensor_ptr({staged.sizes.begin(), staged.sizes.end()}, staged.data,
                                              {order.begin(), order.end()}, {}, declared.scalar_type());
    return *input.tensor;
  }

  const StockContext context_;
  const std::string name_;
  const MethodOutline outline_;
  const stock::MethodMeta meta_;
  const std::unique_ptr<stock::EventTracer> tracer_;
  std::vector<std::shared_ptr<Buffer>> arenas_;
  std::vector<StagedInput> inputs_;
  std::vector<Buffer> output_memory_;
  std::vector<Argument> outputs_;
  std::unique_ptr<Instance> instance_;
};

}  // namespace

std::unique_ptr<Method> make_stock_method(const StockContext& context, std::string name, MethodOutline outline) {
  return std::make_unique<StockMethod>(context, std::move(name), std::move(outline));
}

}  // namespace bpte
