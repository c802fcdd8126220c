#include "runtime/core/convert.h"

#include "runtime/core/element.h"

namespace bpte {
namespace {

template <class To, class From>
void convert(void* to, int64_t to_stride, const void* from, int64_t from_stride, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    static_cast<To*>(to)[i * to_stride] = cast<To>(static_cast<const From*>(from)[i * from_stride]);
  }
}

}  // namespace

Converter plain_converter(DType to, DType from) {
  return visit_element(
      to, [&]<class To>() { return visit_element(from, []<class From>() -> Converter { return convert<To, From>; }); });
}

}  // namespace bpte
