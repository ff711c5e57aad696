#include "compile/inspect.h"

#include <algorithm>
#include <bit>

#include "support/text.h"

namespace bromide::compile {
namespace {

/// Names come from a file, and must not steer the terminal.
std::string shown(std::string name) {
  std::replace_if(
      name.begin(), name.end(), [](unsigned char c) { return c < ' ' || c == 127; }, '?');
  return name;
}

std::string size_text(size_t bytes) {
  if (bytes < 10'000) return concat(bytes, " B");
  return bytes < 10'000'000 ? concat(bytes >> 10, " KiB") : concat(bytes >> 20, " MiB");
}

std::string describe(const rt::ArgumentInfo& argument) {
  const std::string name = shown(argument.name);
  if (argument.kind == rt::ArgumentInfo::Kind::Scalar) {
    const std::string text = concat("param  ", name, ": ", argument.type);
    if (!argument.default_value) return text;
    const int64_t bits = *argument.default_value;
    if (argument.type.is_int()) return concat(text, " = ", bits);
    if (!argument.type.is_float()) return concat(text, " = ", static_cast<uint64_t>(bits));
    return concat(text, " = ", std::bit_cast<double>(bits));
  }
  const char* kind = argument.kind == rt::ArgumentInfo::Kind::Input ? "input  " : "output ";
  const std::string text = concat(kind, name, ": ", argument.type, ", rank ", argument.rank);
  if (argument.estimated_extents.empty()) return text;
  return concat(text, ", estimated at ", join(argument.estimated_extents, " x "));
}

std::string describe_layouts(const rt::Bundle& bundle, const rt::Plan& plan) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < plan.layouts.size(); ++i) {
    const rt::Layout& layout = plan.layouts[i];
    if (bundle.arguments[i].rank == 0 || layout.packed == 0) continue;
    parts.push_back(
        concat(shown(bundle.arguments[i].name), layout.packed == 1 ? " planar" : " interleaved"));
  }
  return parts.empty() ? "any layout" : join(parts, ", ");
}

class Inspector {
 public:
  explicit Inspector(const rt::Bundle& bundle) : bundle_(bundle) {
    line(concat("pipeline ", shown(bundle.name), " (digest ", shown(bundle.pipeline_digest), ")"));
    line("arguments");
    for (const rt::ArgumentInfo& argument : bundle.arguments) line("  " + describe(argument));
    if (!bundle.constants.empty()) line("constants");
    for (const rt::ConstantData& constant : bundle.constants) {
      line(concat("  ", shown(constant.name), " ", state_of(constant.bytes)));
    }
    for (const rt::BundleTarget& target : bundle.targets) add(target);
  }

  Inspection result;

 private:
  void line(const std::string& text) { result.text += text + "\n"; }

  std::string state_of(const Blob& blob) {
    const bool intact = blob.intact().has_value();
    result.damaged += intact ? 0 : 1;
    return concat("(", size_text(blob.size()), intact ? ")" : ", DAMAGED)");
  }

  void add(const rt::BundleTarget& target) {
    line(concat("target ", shown(target.target), " (", backend_name(target.backend), ")"));
    int number = 0;
    for (const rt::Plan& plan : target.plans) {
      line(concat("  variant ", number++, ": ", describe_layouts(bundle_, plan),
                  plan.is_conservative ? ", conservative" : ""));
      for (const rt::KernelInfo& kernel : plan.kernels) {
        const std::string place =
            kernel.place == rt::Place::Host ? "on the CPU" : concat(kernel.threads, " threads");
        line(concat(
            "    kernel ", kernel.symbol, ": ", shown(kernel.label), "; ", place, "; unit ",
            kernel.unit,
            kernel.textures != 0 ? concat("; with textures, unit ", kernel.texture_unit) : ""));
      }
    }
    number = 0;
    for (const rt::Unit& unit : target.units) {
      const auto describe_code = [&](const rt::Code& code) {
        constexpr const char* kKinds[] = {"source", "PTX for", "binary for"};
        return concat(kKinds[static_cast<int>(code.kind)], code.built_for.empty() ? "" : " ",
                      shown(code.built_for), " ", state_of(code.bytes));
      };
      line(
          concat("  unit ", number++, " (", backend_name(unit.backend),
                 unit.strict_float ? ", strict): " : "): ", join(unit.codes, ", ", describe_code)));
    }
  }

  const rt::Bundle& bundle_;
};

}  // namespace

Inspection inspect(const rt::Bundle& bundle) { return Inspector(bundle).result; }

}  // namespace bromide::compile
