#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/kernels/cadence/cadence.h"
#include "runtime/kernels/staging.h"

// Turns each box of an ROI alignment into the settings of a DSP's address generator: the first sample's x and y, then
// ten increments of x and ten of y, one for each nested loop. All are 29-bit numbers with 16 bits of fraction.
namespace bpte::cadence {
namespace {

constexpr int kFieldBits = 29;
constexpr int kLoops = 10;
constexpr int64_t kRecordBytes = 80;

int64_t fixed_point(float value) {
  require(std::abs(value) < 4096, "the coordinate or step {} does not fit 13 integer bits", value);
  return std::lround(value * 65536);
}

void put_field(uint8_t* record, int field, int64_t value) {
  for (int bit = 0, at = field * kFieldBits; bit < kFieldBits; ++bit, ++at)
    record[at / 8] |= ((value >> bit) & 1) << (at % 8);
}

// Loop `axis` steps from sample to sample, and the loop two further out from tile to tile. The others rewind.
void put_axis(uint8_t* record, int axis, float from, float to, int64_t samples, bool aligned) {
  const float step = (to - from) / static_cast<float>(samples);
  put_field(record, axis, fixed_point((aligned ? from - 0.5F : from) + step / 2));
  std::array<int64_t, kLoops> increments{};
  increments[axis] = fixed_point(step);
  std::fill(increments.begin() + axis + 1, increments.end(), increments[axis] * (1 - samples));
  increments[axis + 2] += fixed_point(step * static_cast<float>(samples));
  for (int loop = 0; loop < kLoops; ++loop) put_field(record, 2 + axis * kLoops + loop, increments[loop]);
}

void boxes_shape(const Call& call) {
  const Tensor& boxes = call.tensor(0);
  require_floating(boxes);
  require(boxes.rank() == 2 && boxes.sizes[1] == 5, "the boxes have shape {}, not [K, 5]", boxes.sizes);
  for (int argument = 1; argument <= 3; ++argument) {
    require(call.integer(argument) > 0 && call.integer(argument) <= INT16_MAX, "argument {} is {}", argument,
            call.integer(argument));
  }
  call.resize({boxes.sizes[0], kRecordBytes});
}

void describe_boxes(const Call& call) {
  const Input<float> boxes(call.tensor(0));
  const Output<uint8_t> records(call.output(0));
  std::fill_n(records.data(), call.output(0).numel(), 0);
  for (int64_t k = 0; k < call.tensor(0).sizes[0]; ++k) {
    const float* box = boxes.data() + 5 * k;
    require(std::abs(box[0]) < 1, "box {} is in image {}, and there may be only one", k, box[0]);
    for (const int axis : {0, 1}) {
      put_axis(records.data() + k * kRecordBytes, axis, box[1 + axis], box[3 + axis],
               call.integer(2 - axis) * call.integer(3), call.flag(4));
    }
  }
}

}  // namespace

void add_box_rows(OperatorTable& table) {
  add_rows(table, {"roi_align_box_processor.out"},
           {{},
            "Tensor rois, int output_size_h, int output_size_w, int sampling_ratio, bool aligned -> Tensor",
            boxes_shape,
            describe_boxes});
}

}  // namespace bpte::cadence
