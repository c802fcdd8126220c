#include "runtime/core/xnnpack_library.h"

#include "runtime/core/error.h"

namespace bpte {

void initialize_xnnpack() {
  static const xnn_status status = xnn_initialize(nullptr);
  check_xnnpack(status, "start");
}

void check_xnnpack(xnn_status status, std::string_view action) {
  switch (status) {
    case xnn_status_success:
      return;
    case xnn_status_unsupported_parameter:
      fail(Fault::kUnsupported, "XNNPACK cannot {}: it does not support the parameters", action);
    case xnn_status_unsupported_hardware:
      fail(Fault::kUnsupported, "XNNPACK cannot {} on this CPU", action);
    case xnn_status_out_of_memory:
      fail(Fault::kRefused, "XNNPACK cannot {}: out of memory", action);
    default:
      fail(Fault::kRefused, "XNNPACK cannot {}: it rejects the parameters (status {})", action,
           static_cast<int>(status));
  }
}

}  // namespace bpte
