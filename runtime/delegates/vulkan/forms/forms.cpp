#include "runtime/delegates/vulkan/forms/forms.h"

namespace bpte::vulkan {

const Form& find_form(std::string_view row) {
  static const FormTable table = [] {
    FormTable all;
    for (const auto add : {add_pointwise_forms, add_layout_forms, add_indexing_forms, add_row_forms, add_product_forms,
                           add_image_forms, add_attention_forms, add_quantize_forms}) {
      add(all);
    }
    return all;
  }();
  const auto found = table.find(row);
  if (found == table.end()) fail(Fault::kUnsupported, "{} has no Vulkan form", row);
  return found->second;
}

Tensor make_output(Encoder& encoder, const Call& call, int k) {
  return make_output(encoder, call, k, Dims::iota(call.output(k).rank()));
}

Tensor make_output(Encoder& encoder, const Call& call, int k, const Dims& order) {
  Tensor& output = call.output_value(k).tensor;
  return output = encoder.allocate(output.dtype, output.sizes, order);
}

}  // namespace bpte::vulkan
