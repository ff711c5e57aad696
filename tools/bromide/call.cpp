#include "call.h"

#include "io/arrays/source.h"
#include "support/text.h"

namespace bromide::cli {

using Kind = ProgramParameter::Kind;

Call::Call(const std::vector<ProgramParameter>& parameters, const ir::Pipeline* pipeline)
    : pipeline(pipeline) {
  for (const ProgramParameter& parameter : parameters) {
    arguments.push_back({parameter, {}, parameter.default_value});
  }
}

std::vector<CallArgument> Call::list() const {
  std::vector<CallArgument> list;
  for (const Argument& argument : arguments) {
    list.push_back(argument.buffer.defined() ? CallArgument(argument.buffer) : argument.scalar);
  }
  return list;
}

std::vector<Argument*> Call::all(Kind kind) {
  std::vector<Argument*> found;
  for (Argument& argument : arguments) {
    if (argument.is(kind)) found.push_back(&argument);
  }
  return found;
}

Argument* Call::find(Kind kind, std::string_view name) {
  for (Argument* argument : all(kind)) {
    if (argument->parameter.name == name) return argument;
  }
  return nullptr;
}

std::string Call::names(Kind kind) {
  const auto quoted = [](const Argument* argument) {
    return concat("'", argument->parameter.name, "'");
  };
  return all(kind).empty() ? "none" : join(all(kind), ", ", quoted);
}

void Call::require_arguments() const {
  for (const Argument& argument : arguments) {
    const std::string& name = argument.parameter.name;
    if (argument.is(Kind::Input) && !argument.buffer.defined()) {
      throw Error(concat("input '", name, "' is missing. Add -i ", name, "=FILE."));
    }
    if (argument.is(Kind::Scalar) && argument.scalar.kind() == CallArgument::Kind::Default) {
      throw Error(concat("parameter '", name, "' has no default. Add -p ", name, "=VALUE."));
    }
  }
}

void Call::bind(Argument& argument, RawBuffer buffer) const {
  const std::vector<ir::BufferDim>* dims = nullptr;
  if (pipeline != nullptr) dims = &pipeline->find_input(argument.parameter.name)->dims;
  for (int d = 0; dims != nullptr && d < buffer.dimensions(); ++d) {
    if (d > 0 && ir::as_int((*dims)[d].stride) == 1) {
      std::vector<int> order = {d};
      for (int other = 0; other < buffer.dimensions(); ++other) {
        if (other != d) order.push_back(other);
      }
      buffer = buffer.copy(order);
    }
    buffer = buffer.translated(d, static_cast<int>(ir::as_int((*dims)[d].min).value_or(0)));
  }
  argument.buffer = std::move(buffer);
}

// Both names and paths may hold '=', so the pipeline's names decide where to split.
FileOption::FileOption(Call& call, Kind kind, const std::string& text) : path(text) {
  const size_t first = text.find('=');
  for (size_t at = first; at != std::string::npos; at = text.find('=', at + 1)) {
    argument = call.find(kind, std::string_view(text).substr(0, at));
    if (argument == nullptr) continue;
    path = text.substr(at + 1);
    return;
  }
  if (first == std::string::npos || text.find('/') < first || file_exists(text)) return;
  const char* role = kind == Kind::Input ? "input" : "output";
  throw UsageError(concat("there is no ", role, " '", text.substr(0, first), "'; the ", role,
                          "s are: ", call.names(kind), ". If '", text, "' is a path, write './",
                          text, "'."));
}

bool FileOption::is_archive() const { return io::extension_of(path) == ".npz"; }

}  // namespace bromide::cli
