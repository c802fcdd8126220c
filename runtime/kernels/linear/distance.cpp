#include "runtime/core/threads.h"
#include "runtime/kernels/families.h"
#include "runtime/kernels/linear/norm.h"
#include "runtime/kernels/staging.h"

namespace bpte {
namespace {

double distance(const double* a, const double* b, int64_t length, double p) {
  return p_norm(p, length, [&](int64_t i) { return a[i] - b[i]; });
}

Dims batch_of(const Tensor& matrices) { return matrices.sizes.slice(0, matrices.rank() - 2); }

Dims with_matrix(Dims batch, int64_t rows, int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

void cdist_shape(const Call& call) {
  const Tensor& a = call.tensor(0);
  const Tensor& b = call.tensor(1);
  require_floating(a);
  require(a.rank() >= 2 && b.rank() >= 2 && a.sizes.back() == b.sizes.back(),
          "shapes {} and {} are not rows of one length", a.sizes, b.sizes);
  call.resize(with_matrix(broadcast_sizes(batch_of(a), batch_of(b)), a.sizes[a.rank() - 2], b.sizes[b.rank() - 2]));
}

void cdist(const Call& call) {
  const Tensor& result = call.output();
  const int64_t rows = result.sizes[result.rank() - 2];
  const int64_t columns = result.sizes.back();
  const int64_t length = call.tensor(0).sizes.back();
  const Input<double> a(call.tensor(0).expanded(with_matrix(batch_of(result), rows, length)));
  const Input<double> b(call.tensor(1).expanded(with_matrix(batch_of(result), columns, length)));
  const Output<double> out(result);
  parallel_each(result.numel(), 2 * length, [&](int64_t i) {
    const int64_t row = i / columns;
    out[i] = distance(a.data() + row * length, b.data() + (row / rows * columns + i % columns) * length, length,
                      call.real(2));
  });
}

void pdist_shape(const Call& call) {
  const Tensor& self = call.tensor(0);
  require_floating(self);
  require(self.rank() == 2, "shape {} is not a matrix", self.sizes);
  call.resize({self.sizes[0] * (self.sizes[0] - 1) / 2});
}

void pdist(const Call& call) {
  const int64_t rows = call.tensor(0).sizes[0];
  const int64_t length = call.tensor(0).sizes[1];
  const Input<double> self(call.tensor(0));
  const Output<double> out(call.output());
  parallel_each(rows, rows * length, [&](int64_t i) {
    double* next = out.data() + i * (2 * rows - i - 1) / 2;
    for (int64_t j = i + 1; j < rows; ++j)
      *next++ = distance(self.data() + i * length, self.data() + j * length, length, call.real(1));
  });
}

}  // namespace

void add_distance_operators(OperatorTable& table) {
  table.push_back(
      {"aten::_cdist_forward.out", "Tensor x1, Tensor x2, float p, int? compute_mode -> Tensor", cdist_shape, cdist});
  table.push_back({"aten::_pdist_forward.out", "Tensor self, float p -> Tensor", pdist_shape, pdist});
}

}  // namespace bpte
