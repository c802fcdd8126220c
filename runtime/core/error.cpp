#include "runtime/core/error.h"

namespace bpte {

Error Error::within(std::string_view context) const { return {fault_, fmt::format("{}: {}", context, what())}; }

void throw_error(Fault fault, fmt::string_view format, fmt::format_args args) {
  throw Error(fault, fmt::vformat(format, args));
}

}  // namespace bpte
