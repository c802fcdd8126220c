#include "bundled/error_picture.h"

#include <algorithm>
#include <cmath>

namespace bpte {
namespace {

constexpr int64_t kLongestSide = 32;

size_t bin_of(double distance) {
  if (distance == 0) return 0;
  if (!std::isfinite(distance)) return ErrorPicture::kBins - 1;
  const double decade = std::floor(std::log10(distance)) - ErrorPicture::kLeastDecade;
  return 1 + static_cast<size_t>(std::clamp<double>(decade, 0, ErrorPicture::kBins - 3));
}

// The last dimension that is longer than 1.
int64_t width_of(const Dims& sizes) {
  int64_t width = 1;
  for (const int64_t size : sizes) width = size > 1 ? size : width;
  return width;
}

}  // namespace

ErrorPainter::ErrorPainter(const Dims& sizes)
    : width_(width_of(sizes)), height_(sizes.product() / width_), rows_(std::min(height_, kLongestSide)) {
  picture_.close.resize(ErrorPicture::kBins);
  picture_.differing.resize(ErrorPicture::kBins);
  picture_.width = width_;
  picture_.columns = static_cast<uint32_t>(std::min(width_, kLongestSide));
  cells_.resize(rows_ * picture_.columns);
}

void ErrorPainter::add(int64_t position, double distance, bool close) {
  ++(close ? picture_.close : picture_.differing)[bin_of(distance)];
  const int64_t row = position / width_ * rows_ / height_;
  Cell& cell = cells_[row * picture_.columns + position % width_ * picture_.columns / width_];
  ++cell.elements;
  cell.differing += close ? 0 : 1;
}

ErrorPicture ErrorPainter::finish() const {
  ErrorPicture picture = picture_;
  for (const Cell& cell : cells_) {
    picture.cells.push_back(static_cast<uint8_t>((100 * cell.differing + cell.elements - 1) / cell.elements));
  }
  return picture;
}

}  // namespace bpte
