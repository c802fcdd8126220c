#pragma once

#include <xnnpack.h>

#include <memory>
#include <string_view>

// What the kernels and the delegate both need of XNNPACK.
namespace bpte {

// Throws kUnsupported on a CPU that XNNPACK cannot use.
void initialize_xnnpack();

// Throws unless `status` is success. `action` completes "XNNPACK cannot ...".
void check_xnnpack(xnn_status status, std::string_view action);

template <auto kDelete>
struct XnnpackDeleter {
  template <class T>
  void operator()(T* object) const {
    kDelete(object);
  }
};

using XnnpackOperator = std::unique_ptr<xnn_operator, XnnpackDeleter<xnn_delete_operator>>;

}  // namespace bpte
