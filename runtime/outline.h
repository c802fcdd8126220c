#pragma once

#include <optional>

#include "runtime/program.h"

namespace bpte {

// What another runtime's driver needs to know of a method, whether or not this runtime could run it.
struct MethodOutline {
  // Among operators or backends that this runtime lacks, any update in place is taken for state.
  MethodInfo info;
  // For each instruction, its operator or backend; empty for the other kinds.
  std::vector<std::string> instructions;
  std::vector<std::string> operators;
  std::vector<std::string> backends;
  // It is method 0 of the program.
  bool is_first = false;
  // Empty for an output that is no tensor.
  std::vector<std::optional<DType>> output_dtypes;
};

// Verifies the method as far as this runtime understands it. The arguments are as for Program. Throws Error.
MethodOutline outline_method(Bytes pte, std::span<const DataFile> data_files, std::string_view name);

}  // namespace bpte
