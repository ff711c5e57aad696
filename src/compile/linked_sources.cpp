#include "compile/linked_sources.h"

#include <set>

#include "runtime/devices/cpu/linked_kernels.h"
#include "support/hash.h"
#include "support/text.h"

namespace bromide::compile {
namespace {

// Two pipelines of one program may have a kernel in common.
constexpr const char* kPrivateKernels = "#define KERNEL static\n";

constexpr const char* kNoFusing = R"(#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off")
#endif
)";

// It runs before the constructors of the application, which may call the pipeline.
constexpr const char* kRegistrationStart = R"(
struct bromide_linked_kernel {
  const char* symbol;
  void (*function)(void* const* args, i64 begin, i64 end, void* scratch);
};
void bromide_link_kernels(const char* unit, const struct bromide_linked_kernel* kernels);

__attribute__((constructor(101))) static void link_kernels(void) {
  static const struct bromide_linked_kernel kernels[] = {
)";

std::string registration(const rt::BundleTarget& target, int unit, const std::string& name) {
  std::set<std::string> symbols;
  for (const rt::Plan& plan : target.plans) {
    for (const rt::KernelInfo& kernel : plan.kernels) {
      if (kernel.unit == unit) symbols.insert(kernel.symbol);
    }
  }
  std::string text = kRegistrationStart;
  for (const std::string& symbol : symbols)
    text += concat("      {\"", symbol, "\", ", symbol, "},\n");
  return concat(text, "      {0, 0}};\n  bromide_link_kernels(\"", name, "\", kernels);\n}\n");
}

}  // namespace

std::vector<std::string> take_cpu_kernels(rt::Bundle& bundle) {
  std::vector<std::string> sources;
  std::set<std::string> names;
  for (rt::BundleTarget& target : bundle.targets) {
    for (int index = 0; index < std::ssize(target.units); ++index) {
      rt::Unit& unit = target.units[index];
      if (unit.backend != Backend::Cpu) continue;
      std::erase_if(unit.codes,
                    [](const rt::Code& code) { return code.kind != rt::Code::Kind::Source; });
      const std::string source = concat(kPrivateKernels, unit.strict_float ? kNoFusing : "",
                                        unit.codes.at(0).bytes.intact().value_or(""));
      const std::string name = content_digest(source);
      unit.codes = {{rt::Code::Kind::Binary, std::string(rt::kLinkedIntoProgram), name}};
      if (names.insert(name).second) sources.push_back(source + registration(target, index, name));
    }
  }
  return sources;
}

}  // namespace bromide::compile
