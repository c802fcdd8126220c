#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/kernels/cadence/cadence.h"
#include "runtime/kernels/staging.h"

// The singular value decomposition, by one-sided Jacobi rotations. Any SVD fixes its vectors only up to sign.
namespace bpte::cadence {
namespace {

struct Rows {
  double* data;
  int64_t length;

  double* operator[](int64_t i) const { return data + i * length; }
  double dot(int64_t i, int64_t j) const { return std::inner_product((*this)[i], (*this)[i + 1], (*this)[j], 0.0); }
  void rotate(int64_t i, int64_t j, double cosine, double sine) const {
    for (int64_t k = 0; k < length; ++k) {
      double& a = (*this)[i][k];
      double& b = (*this)[j][k];
      const double turned = cosine * a - sine * b;
      b = sine * a + cosine * b;
      a = turned;
    }
  }
};

// Turns the first `count` rows of `wide` until they are orthogonal and fall in length, and `square` with them.
void orthogonalize(Rows wide, Rows square, int64_t count) {
  constexpr int kMostSweeps = 60;
  bool turned = true;
  for (int sweep = 0; turned && sweep < kMostSweeps; ++sweep) {
    turned = false;
    for (int64_t i = 0; i < count; ++i) {
      for (int64_t j = i + 1; j < count; ++j) {
        const double first = wide.dot(i, i), second = wide.dot(j, j), overlap = wide.dot(i, j);
        const bool orthogonal = !(std::abs(overlap) > 1e-15 * std::sqrt(first * second));
        if (orthogonal && !(first < second)) continue;
        // This angle also leaves the longer row first.
        const double angle = -std::atan2(2 * overlap, first - second) / 2;
        for (const Rows& rows : {wide, square}) rows.rotate(i, j, std::cos(angle), std::sin(angle));
        turned = true;
      }
    }
  }
}

// Makes row i a unit vector at right angles to the rows before it.
void complete(Rows rows, int64_t i) {
  // The axis that the earlier rows cover least is the furthest from their span.
  const auto covered = [&](int64_t axis) {
    double sum = 0;
    for (int64_t j = 0; j < i; ++j) sum += rows[j][axis] * rows[j][axis];
    return sum;
  };
  int64_t best = 0;
  for (int64_t axis = 1; axis < rows.length; ++axis) best = covered(axis) < covered(best) ? axis : best;
  const double length = std::sqrt(1 - covered(best));
  for (int64_t k = 0; k < rows.length; ++k) {
    rows[i][k] = k == best ? 1 / length : 0;
    for (int64_t j = 0; j < i; ++j) rows[i][k] -= rows[j][best] * rows[j][k] / length;
  }
}

void svd_shape(const Call& call) {
  const Tensor& a = call.tensor(0);
  require_floating(a);
  require(a.rank() >= 2 && call.flag(2), "it needs matrices, and 'compute_uv'");
  const int64_t m = a.sizes[a.rank() - 2], n = a.sizes.back(), k = std::min(m, n);
  const std::array tails{Dims{m, call.flag(1) ? m : k}, Dims{k}, Dims{call.flag(1) ? n : k, n}};
  for (int output = 0; output < 3; ++output) {
    Dims sizes = a.sizes.slice(0, a.rank() - 2);
    for (const int64_t size : tails[output]) sizes.push_back(size);
    call.resize(sizes, output);
  }
}

void svd(const Call& call) {
  const Tensor& a = call.tensor(0);
  const int last = a.rank() - 1;
  const bool tall = a.sizes[last - 1] > a.sizes[last];
  // Both factors are made with their vectors as rows.
  const Output<double> left(call.output(0).transposed(last - 1, last)), values(call.output(1)), right(call.output(2));
  const Input<double> input(tall ? a.transposed(last - 1, last) : a);
  const Tensor& long_vectors = (tall ? left : right).tensor();
  const int64_t count = call.output(1).sizes.back(), wanted = long_vectors.sizes[last - 1],
                length = long_vectors.sizes[last];
  for (int64_t matrix = 0; matrix < a.sizes.product(0, last - 1); ++matrix) {
    const Rows wide{long_vectors.as<double>() + matrix * wanted * length, length};
    const Rows square{(tall ? right : left).data() + matrix * count * count, count};
    std::copy_n(input.data() + matrix * count * length, count * length, wide.data);
    for (int64_t i = 0; i < count * count; ++i) square.data[i] = i % (count + 1) == 0 ? 1 : 0;
    orthogonalize(wide, square, count);
    for (int64_t i = 0; i < wanted; ++i) {
      const double value = i < count ? values[matrix * count + i] = std::sqrt(wide.dot(i, i)) : 0;
      if (i >= count || value <= 1e-14 * values[matrix * count]) {
        complete(wide, i);
      } else {
        std::for_each(wide[i], wide[i + 1], [&](double& x) { x /= value; });
      }
    }
  }
}

}  // namespace

void add_svd_rows(OperatorTable& table) {
  add_rows(
      table, {"linalg_svd.out"},
      {{}, "Tensor A, bool full_matrices, bool compute_uv, str? driver -> Tensor, Tensor, Tensor", svd_shape, svd});
}

}  // namespace bpte::cadence
