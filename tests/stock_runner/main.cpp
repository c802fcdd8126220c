// A runner on the stock runtime with the flags and files of upstream's example_runner, for testing external engines.
// It runs method 0 of a bundle on one case's inputs, and writes a real ETDump with the outputs in its debug buffer.
#include <executorch/devtools/etdump/etdump_flatcc.h>
#include <executorch/extension/data_loader/buffer_data_loader.h>
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor_ptr_maker.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <map>

#include "bundled/bundle.h"
#include "runtime/core/error.h"
#include "transport/descriptor.h"

namespace {

using namespace executorch::extension;
using bpte::require;

void run(const std::map<std::string, std::string>& flags) {
  const bpte::MappedFile file(bpte::InputFile::open(flags.at("--bundled_program_path")).descriptor->get());
  const bpte::Bundle bundle(file.bytes());
  auto tracer = std::make_unique<executorch::etdump::ETDumpGen>();
  executorch::etdump::ETDumpGen& dump = *tracer;
  const bpte::Buffer debug_buffer(size_t{256} << 10);
  require(dump.set_debug_buffer({debug_buffer.as<uint8_t>(), debug_buffer.size()}).ok(), "no debug buffer");
  if (flags.contains("--dump_outputs"))
    dump.set_event_tracer_debug_level(executorch::runtime::EventTracerDebugLogLevel::kProgramOutputs);
  Module module(std::make_unique<BufferDataLoader>(bundle.program().data(), bundle.program().size()), nullptr, nullptr,
                std::move(tracer));
  require(module.load() == executorch::runtime::Error::Ok, "the program does not load");

  const std::string method = module.program()->get_method_name(0).get();
  const auto suite = std::ranges::find(bundle.suites(), method, &bpte::Suite::method) - bundle.suites().begin();
  const bpte::TestCase test =
      bundle.read_case(suite, flags.contains("--testset_idx") ? std::stoi(flags.at("--testset_idx")) : 0);
  std::vector<TensorPtr> tensors;
  std::vector<executorch::runtime::EValue> inputs;
  for (const bpte::Argument& input : test.inputs) {
    const auto& tensor = std::get<bpte::Tensor>(input);
    inputs.emplace_back(*tensors.emplace_back(from_blob(tensor.data, {tensor.sizes.begin(), tensor.sizes.end()},
                                                        static_cast<executorch::aten::ScalarType>(tensor.dtype))));
  }
  require(module.execute(method, inputs).ok(), "the method failed");

  const executorch::etdump::ETDumpResult result = dump.get_etdump_data();
  std::ofstream(flags.at("--etdump_path"))
      .write(static_cast<const char*>(result.buf), static_cast<std::streamsize>(result.size));
  std::ofstream(flags.at("--debug_output_path"))
      .write(debug_buffer.as<char>(), static_cast<std::streamsize>(debug_buffer.size()));
  std::free(result.buf);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::map<std::string, std::string> flags;
    for (const std::string_view flag : std::span(argv + 1, argv + argc))
      flags.emplace(flag.substr(0, flag.find('=')), flag.substr(flag.find('=') + 1));
    run(flags);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
