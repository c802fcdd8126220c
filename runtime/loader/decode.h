#pragma once

#include <set>
#include <string>
#include <string_view>

#include "runtime/graph/graph.h"
#include "runtime/loader/program_file.h"

namespace bpte {

struct DecodedMethod {
  Graph graph;
  // See MethodInfo.
  size_t mutated_inputs = 0;
  // The operators and backends that it needs and we lack, as a list for a message. The graph leaves their nodes out.
  std::string missing;
  // All that it calls, and what each instruction calls.
  std::set<std::string> operators;
  std::set<std::string> backends;
  std::vector<std::string> instructions;
};

// Checks every index, size and argument kind, and resolves operators and backends.
DecodedMethod decode_method(const ProgramFile& file, std::string_view name);

// Fills the graph's values and arena sizes. Value i is the method's slot i.
void decode_values(const ProgramFile& file, const pte::Method& method, Graph& graph);

// Throws kInvalid unless the range lies inside one of the graph's arenas.
void verify_in_arena(const Graph& graph, uint32_t arena, uint64_t offset, uint64_t size);

}  // namespace bpte
