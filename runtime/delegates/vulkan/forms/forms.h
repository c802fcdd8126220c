#pragma once

#include <map>
#include <string_view>

#include "runtime/delegates/vulkan/forms/map.h"
#include "runtime/graph/call.h"

// The GPU forms of the rows of the operator table. A row with a view function needs none.
namespace bpte::vulkan {

// Adds the dispatches of a node and points its outputs at their results. The row's shape function has run, and some
// output is not empty. Inputs have any strides, and may be constants.
using Form = std::function<void(Encoder&, const Call&)>;
using FormTable = std::map<std::string_view, Form>;

// Throws kUnsupported for a row that has none.
const Form& find_form(std::string_view row);

void add_pointwise_forms(FormTable& table);
void add_layout_forms(FormTable& table);
void add_indexing_forms(FormTable& table);
void add_row_forms(FormTable& table);
void add_product_forms(FormTable& table);
void add_image_forms(FormTable& table);
void add_attention_forms(FormTable& table);
void add_quantize_forms(FormTable& table);

// Allocates output k, contiguous or in `order`.
Tensor make_output(Encoder& encoder, const Call& call, int k = 0);
Tensor make_output(Encoder& encoder, const Call& call, int k, const Dims& order);

}  // namespace bpte::vulkan
