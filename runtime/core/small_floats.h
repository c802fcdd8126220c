#pragma once

#include <bit>
#include <cstdint>

namespace bpte {

// Floating types that only store: they widen to f32 exactly and narrow from it to nearest, ties to even.
template <class Bits, int kExponentBits, int kMantissaBits, bool kHasInfinity>
struct SmallFloat {
  Bits bits;

  SmallFloat() = default;

  explicit SmallFloat(float value) {
    const auto word = std::bit_cast<uint32_t>(value);
    const uint32_t magnitude = word & 0x7FFFFFFFU;
    uint32_t result = 0;
    if (magnitude > 0x7F800000U) {
      result = kNan;
    } else if (kExponentBits < 8 && magnitude < kRebias + (1U << 23)) {
      // Subnormal: adding a constant whose last place is the smallest step makes the FPU do the rounding.
      result = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + std::bit_cast<float>(kSubnormalMagic)) -
               kSubnormalMagic;
    } else {
      const uint32_t odd = (magnitude >> kShift) & 1U;
      result = (magnitude - kRebias + (1U << (kShift - 1)) - 1 + odd) >> kShift;
      if (result > kOverflow) result = kOverflow;
    }
    bits = static_cast<Bits>(result | (word >> 31 << kSignShift));
  }

  operator float() const {
    const uint32_t magnitude = bits & kNan;
    uint32_t word = (magnitude << kShift) + kRebias;
    if (magnitude >= kOverflow) {
      word |= 0x7F800000U;
    } else if (kExponentBits < 8 && magnitude < (1U << kMantissaBits)) {
      word = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude + kSubnormalMagic) -
                                     std::bit_cast<float>(kSubnormalMagic));
    }
    return std::bit_cast<float>(word | (static_cast<uint32_t>(bits) >> kSignShift << 31));
  }

 private:
  static constexpr int kSignShift = kExponentBits + kMantissaBits;
  static constexpr int kShift = 23 - kMantissaBits;
  static constexpr uint32_t kRebias = (128U - (1U << (kExponentBits - 1))) << 23;
  static constexpr uint32_t kSubnormalMagic = kRebias + ((kShift + 1U) << 23);
  static constexpr uint32_t kNan = (1U << kSignShift) - 1;
  static constexpr uint32_t kOverflow = kHasInfinity ? kNan >> kMantissaBits << kMantissaBits : kNan;
};

using F16 = SmallFloat<uint16_t, 5, 10, true>;
using BF16 = SmallFloat<uint16_t, 8, 7, true>;
using F8E5M2 = SmallFloat<uint8_t, 5, 2, true>;
using F8E4M3 = SmallFloat<uint8_t, 4, 3, false>;

}  // namespace bpte
