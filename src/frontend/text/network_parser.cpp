#include "frontend/text/network_parser.h"

#include <algorithm>

#include "frontend/text/constants.h"
#include "support/files.h"

namespace bromide::text {

using rules::fail;
using rules::quote;
using Kind = Symbol::Kind;

bool NetworkParser::at_statement() {
  return tokens_.peek(1).is(",") ||
         (tokens_.peek(1).is("=") && tokens_.peek(2).is("network") && tokens_.peek(3).is("("));
}

// Without brackets, a buffer has its own sizes and a Func the model's.
network::Source NetworkParser::source() {
  const Token name = tokens_.expect_name("an input, a constant or a Func");
  Symbol* symbol = scope_.find(name.text);
  if (symbol == nullptr || !symbol->is_callable()) {
    fail(quote(name.text), " is not an input, a constant or a Func.",
         rules::suggestion(name.text, scope_.names()));
  }
  const Callee callee = scope_.callee(*symbol);
  if (callee.types.size() != 1) fail("a network cannot read the tuple ", quote(name.text), ".");
  network::Source source{name.text, callee.types[0]};
  if (tokens_.accept("[")) {
    do {
      source.extents.push_back(expressions_.optional_index("a size"));
    } while (tokens_.more("]"));
    if (std::ssize(source.extents) != callee.rank)
      fail(quote(name.text), " has ", rules::count_of(callee.rank, "dimension"), ".");
  } else if (symbol->kind == Kind::Input) {
    for (const ir::BufferDim& dim : scope_.pipeline.inputs[symbol->index].dims)
      source.extents.push_back(dim.extent);
  } else if (symbol->kind == Kind::Constant) {
    for (const int extent : scope_.pipeline.constants[symbol->index].extents)
      source.extents.push_back(ir::make_i32(extent));
  }
  source.extents.resize(callee.rank);
  return source;
}

void NetworkParser::statement() {
  network::Options options{.half = half_};
  const Token first = tokens_.peek();
  do {
    const Token name = tokens_.expect_name("a name for an output of the network");
    if (scope_.find(name.text) != nullptr ||
        std::ranges::count(options.output_names, name.text) > 0)
      fail(quote(name.text), " is in use already. Choose another name.");
    options.output_names.push_back(name.text);
  } while (tokens_.accept(","));
  tokens_.expect("=");
  tokens_.expect("network");
  tokens_.expect("(");
  if (tokens_.peek().kind != Token::Kind::Text) tokens_.fail_expected("a model's file, in quotes");
  const Token file = tokens_.take();
  if (!folder_) fail("a network can be named only in a pipeline that is read from a file.");
  const std::string path = path_beside(*folder_, file.text);
  while (tokens_.more(")")) options.sources.push_back(source());
  if (options.sources.empty()) fail("say what the network reads, after its file.");
  options.prefix = first.text + "_";
  options.is_taken = [&](const std::string& name) {
    return scope_.find(name) != nullptr || std::ranges::count(options.output_names, name) > 0;
  };
  tokens_.blame(file.offset);
  add(network::import(network::read_model(path), file.text, options), first);
}

void NetworkParser::add(ir::Pipeline imported, const Token& place) {
  const auto token = [&](const std::string& name) {
    Token named = place;
    named.text = name;
    return named;
  };
  for (ir::Constant& constant : imported.constants) {
    scope_.declare(token(constant.name), Kind::Constant, scope_.pipeline.constants.size());
    scope_.pipeline.constants.push_back(std::move(constant));
  }
  for (ir::Func& func : imported.funcs) {
    const Token name = token(func.name);
    std::vector<ir::Definition> updates(func.stages.begin() + 1, func.stages.end());
    func.stages.resize(1);
    func.stages[0].location = tokens_.at(place.offset);
    scope_.add_func(name, std::move(func));
    for (ir::Definition& update : updates) {
      scope_.declare_domain(token(update.domain.name), update.domain);
      scope_.pipeline.funcs.back().stages.push_back(std::move(update));
      scope_.finish_stage(*scope_.find(name.text));
    }
  }
  for (ir::Requirement& requirement : imported.requirements)
    scope_.pipeline.requirements.push_back(std::move(requirement));
  // An output that is declared without sizes takes the network's.
  for (const ir::Output& output : imported.outputs) {
    ir::Output* declared = scope_.find_output(output.func);
    if (declared != nullptr && declared->dims.empty()) declared->dims = output.dims;
  }
}

}  // namespace bromide::text
