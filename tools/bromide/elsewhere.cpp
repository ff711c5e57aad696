// The commands `inputs` and `check`, for a pipeline that runs on another machine.
#include <bromide/array_io.h>

#include "check.h"
#include "compile/jit.h"
#include "io/arrays/npy.h"
#include "settings.h"
#include "support/text.h"

namespace bromide::cli {
namespace {

using Kind = ProgramParameter::Kind;

void read_results(Call& call, const Request& request) {
  std::vector<FileOption> options;
  for (const std::string& text : request.outputs) options.emplace_back(call, Kind::Output, text);
  std::vector<Argument*> unclaimed = call.all(Kind::Output);
  for (const FileOption& option : options) std::erase(unclaimed, option.argument);
  auto next = unclaimed.begin();
  for (const FileOption& option : options) {
    if (option.argument == nullptr && next == unclaimed.end()) {
      throw UsageError(concat("no output is left for '", option.path,
                              "'; the outputs are: ", call.names(Kind::Output), "."));
    }
    (option.argument != nullptr ? option.argument : *next++)->buffer = load_array(option.path);
  }
  if (next == unclaimed.end()) return;
  const std::string& name = (*next)->parameter.name;
  throw UsageError(concat("the result '", name, "' is missing. Add -o ", name, "=FILE.npy."));
}

/// Files have no mins, and where the pipeline leaves sizes to its caller they have the last word.
void place_results(Call& call, const compile::Jit& jit) {
  const std::vector<Argument*> results = call.all(Kind::Output);
  std::vector<int> size;
  for (const Argument* result : results) {
    const std::vector<Dimension>& shape = result->buffer.shape();
    for (size_t d = size.size(); d < shape.size(); ++d) size.push_back(shape[d].extent);
  }
  const std::vector<RawBuffer> due = jit.allocate_outputs(call.list(), size);
  for (size_t i = 0; i < results.size(); ++i) {
    RawBuffer& buffer = results[i]->buffer;
    if (io::describe(buffer) != io::describe(due[i])) {
      throw Error(concat("the check failed: '", results[i]->parameter.name, "' should be ",
                         io::describe(due[i]), ", but its file has ", io::describe(buffer), "."));
    }
    for (int d = 0; d < buffer.dimensions(); ++d)
      buffer = buffer.translated(d, due[i].shape(d).min);
  }
}

}  // namespace

void write_inputs(const Request& request) {
  const compile::Jit jit(read_algorithm(request).pipeline, {}, Target("reference"), {});
  Call call(jit.parameters(), &jit.pipeline());
  bind_inputs(call, request);
  make_up_inputs(call, size_of(request));
  make_folders(request.output);
  FileTransaction files;
  int number = 0;
  for (const Argument* input : call.all(Kind::Input))
    io::write_npy(files, join_path(request.output, concat(number++, ".npy")), input->buffer);
  files.commit();
}

void check_files(const Request& request) {
  const compile::Jit jit(read_algorithm(request).pipeline, {}, Target("reference"), {});
  Call call(jit.parameters(), &jit.pipeline());
  bind_inputs(call, request);
  call.require_arguments();
  read_results(call, request);
  place_results(call, jit);
  Progress progress;
  const size_t elements = check_results(call, request, progress);
  progress.show("");
  print(concat("Check passed: ", elements, " elements agree with the reference.\n"));
}

}  // namespace bromide::cli
