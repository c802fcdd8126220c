#pragma once

#include "runtime/core/element.h"
#include "runtime/core/scratch.h"
#include "runtime/core/tensor.h"

// Conversion at the edges: a kernel is written for dense arrays of one type, and these bring any dtype and any
// strides to that. A tensor that already fits is used where it lies.
namespace bpte {

class Staged {
 public:
  enum class Use : uint8_t { kRead, kWrite, kUpdate };

  // Dense in `order`. With kWrite and kUpdate the result is copied back at the end of the scope.
  Staged(const Tensor& original, DType dtype, const Dims& order, Use use);
  ~Staged();

  const Tensor& tensor() const { return tensor_; }

 private:
  Tensor original_;
  Tensor tensor_;
  bool borrowed_;
  Use use_;
  Scratch scratch_;
};

template <class T>
class Input {
 public:
  explicit Input(const Tensor& tensor) : Input(tensor, Dims::iota(tensor.rank())) {}
  Input(const Tensor& tensor, const Dims& order) : staged_(tensor, kDTypeOf<T>, order, Staged::Use::kRead) {}
  // For an optional argument: data() is null if it is absent.
  explicit Input(const Tensor* tensor) : Input(tensor != nullptr ? *tensor : Tensor::contiguous(kDTypeOf<T>, {0})) {}

  const Tensor& tensor() const { return staged_.tensor(); }
  const T* data() const { return tensor().template as<const T>(); }
  T operator[](int64_t i) const { return data()[i]; }
  T at_or(int64_t i, T fallback) const { return data() != nullptr ? data()[i] : fallback; }

 private:
  Staged staged_;
};

template <class T>
class Output {
 public:
  explicit Output(const Tensor& tensor, Staged::Use use = Staged::Use::kWrite)
      : staged_(tensor, kDTypeOf<T>, Dims::iota(tensor.rank()), use) {}
  Output(const Tensor& tensor, const Dims& order) : staged_(tensor, kDTypeOf<T>, order, Staged::Use::kWrite) {}

  const Tensor& tensor() const { return staged_.tensor(); }
  T* data() const { return tensor().template as<T>(); }
  T& operator[](int64_t i) const { return data()[i]; }

 private:
  Staged staged_;
};

// Calls body.template operator()<T>() with the widest type of the dtype's kind: double or int64_t.
template <class Body>
void with_real_type(DType dtype, const Body& body) {
  if (is_integral(dtype)) return body.template operator()<int64_t>();
  body.template operator()<double>();
}

// The same, and Complex.
template <class Body>
void with_any_type(DType dtype, const Body& body) {
  if (is_complex(dtype)) return body.template operator()<Complex>();
  with_real_type(dtype, body);
}

}  // namespace bpte
