#include "check.h"

#include "reference/compare.h"
#include "settings.h"
#include "support/text.h"

namespace bromide::cli {
namespace {

using Kind = ProgramParameter::Kind;

ir::Expr constant_of(Type type, const CallArgument& value) {
  if (value.kind() == CallArgument::Kind::Real) return ir::make_float(type, value.real());
  return ir::make_int(type, value.integer());
}

}  // namespace

size_t check_results(const Call& call, const Request& request, Progress& progress) {
  reference::Arguments arguments;
  std::vector<RawBuffer> results;
  size_t elements = 0;
  for (const Argument& argument : call.arguments) {
    if (argument.is(Kind::Input)) arguments.inputs.push_back(argument.buffer);
    if (argument.is(Kind::Scalar))
      arguments.params.push_back(constant_of(argument.parameter.type, argument.scalar));
    if (!argument.is(Kind::Output)) continue;
    results.push_back(argument.buffer);
    elements += argument.buffer.number_of_elements();
  }
  const reference::Options options{.progress = [&](const std::string& func, double done) {
    progress.show(concat("Checking: ", fixed(100 * done, 0), "% done, at ", func));
  }};
  const bool is_strict = only_target(request).has_feature(Target::StrictFloat);
  const std::vector<reference::Mismatch> mismatches =
      reference::check(*call.pipeline, arguments, results,
                       is_strict ? ir::Precision::Strict : precision_of(request), options);
  if (!mismatches.empty()) {
    throw Error(concat("the check failed: ",
                       join(mismatches, "\n", [](const auto& m) { return m.message(); })));
  }
  return elements;
}

}  // namespace bromide::cli
