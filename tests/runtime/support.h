#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <random>
#include <string>
#include <vector>

#include "runtime/core/error.h"
#include "runtime/graph/graph.h"
#include "runtime/program.h"

namespace bpte::testing {

// A seeded source of test cases.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // Inclusive.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  bool one_in(int64_t chances) { return between(1, chances) == 1; }
  double real() { return static_cast<double>(between(-40000, 40000)) / 10000; }
  template <class T>
  T pick(std::initializer_list<T> items) {
    return items.begin()[between(0, std::ssize(items) - 1)];
  }
  // Mostly small sizes, with one that may span several vectors.
  Dims sizes(int rank, int64_t longest = 70);
  Dims order(int rank);

 private:
  std::mt19937_64 engine_;
};

// Builds graphs by hand.
class Builder {
 public:
  explicit Builder(uint64_t seed = 0) : random(seed) {}

  // A constant in a random order. Reals are in [-4, 4], with NaN and infinities among them if `special`.
  ValueId tensor(DType dtype, const Dims& sizes, bool special = false);
  ValueId generated(DType dtype, const Dims& sizes, const std::function<double()>& next);
  ValueId values(DType dtype, const Dims& sizes, const std::vector<double>& contents);
  // The same contents in a tensor that kernels may not take for constant.
  ValueId varying(ValueId constant);
  // An output with room for any small shape of this rank, in a random order.
  ValueId result(DType dtype, int rank);

  ValueId integer(int64_t value) { return graph.add_scalar(Scalar(value)); }
  ValueId real(double value) { return graph.add_scalar(Scalar(value)); }
  ValueId flag(bool value) { return graph.add_scalar(Scalar(value)); }
  ValueId integers(const Dims& items) { return graph.add_integers(items); }
  ValueId none() { return graph.add_none(); }

  // Adds a node, after checking its arguments against the signature.
  void add(std::string_view name, std::vector<ValueId> inputs, std::vector<ValueId> outputs);
  // Runs the last node and gives its outputs, one after another, in logical order.
  std::vector<double> run(bool tuned);

  Random random;
  Graph graph;
};

// In logical order; a complex element is two numbers.
std::vector<double> contents_of(const Tensor& tensor);

// Empty if the two agree within tolerance * (1 + |expected|). NaN matches only NaN.
std::string difference(const std::vector<double>& actual, const std::vector<double>& expected, double tolerance);

// Runs `body` on each instruction set that this CPU has.
void for_each_simd_target(const std::function<void()>& body);

// Makes a node with `build` from many seeds, and holds its tuned form, on each instruction set and with one thread
// and several, against its reference.
void check_tuned_against_reference(int seeds, const std::function<void(Builder&)>& build);

// The message of the Error that `body` throws, which must be of kind `fault`.
std::string message_of(Fault fault, const std::function<void()>& body);

}  // namespace bpte::testing
