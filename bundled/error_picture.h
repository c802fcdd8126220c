#pragma once

#include <cstdint>
#include <vector>

#include "bundled/verdict.h"
#include "runtime/core/dims.h"

namespace bpte {

// Gathers an ErrorPicture from every element of an output that is not empty.
class ErrorPainter {
 public:
  explicit ErrorPainter(const Dims& sizes);

  // `position` is row-major. `distance` is the absolute error, which is infinite for a NaN against a number.
  void add(int64_t position, double distance, bool close);
  ErrorPicture finish() const;

 private:
  struct Cell {
    uint64_t elements = 0;
    uint64_t differing = 0;
  };

  int64_t width_;
  int64_t height_;
  int64_t rows_;
  ErrorPicture picture_;
  std::vector<Cell> cells_;
};

}  // namespace bpte
