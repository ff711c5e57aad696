// libFuzzer's entry for the bundle reader, the plan verifier and the binding of plans. No kernel is
// loaded: code in a bundle is trusted.
#include <bromide/error.h>

#include <cstring>

#include "runtime/binding.h"
#include "runtime/bundle_file.h"
#include "runtime/bundle_file_header.h"
#include "runtime/jit.h"
#include "support/hash.h"

namespace bromide::rt {
namespace {

/// Without this, nearly every mutation would stop at the checksum.
void make_consistent(std::string& bytes) {
  BundleHeader header;
  if (bytes.size() < sizeof header) return;
  std::memcpy(&header, bytes.data(), sizeof header);
  header.file_bytes = bytes.size();
  header.metadata_checksum =
      hash_bytes(std::string_view(bytes).substr(sizeof header, header.metadata_bytes));
  std::memcpy(bytes.data(), &header, sizeof header);
}

/// Binding gives up on a long loop only after seconds, so loops count to what `count` holds.
void shorten_loops(std::vector<Step>& steps, Slot count) {
  for (Step& step : steps) {
    if (step.kind == Step::Kind::Loop) step.value = count;
    shorten_loops(step.body, count);
    shorten_loops(step.otherwise, count);
  }
}

void bind_all(Bundle& bundle) {
  std::vector<RawBuffer> buffers(bundle.arguments.size());
  std::vector<CallArgument> call;
  for (const ArgumentInfo& info : bundle.arguments) {
    RawBuffer& buffer = buffers[call.size()];
    if (info.kind == ArgumentInfo::Kind::Scalar) {
      call.emplace_back(1);
    } else {
      buffer = RawBuffer(info.type, std::vector<int>(info.rank, info.rank <= 4 ? 3 : 1));
      call.emplace_back(buffer);
    }
  }
  for (BundleTarget& target : bundle.targets) {
    for (Plan& plan : target.plans) {
      const Instruction two{.type = Int(32), .result = plan.slots++, .literal = 2};
      shorten_loops(plan.steps, two.result);
      plan.steps.insert(plan.steps.begin(), Step{.code = {two}});
    }
    CheckedArguments arguments;
    arguments.assign(bundle.arguments, call);
    BindingScratch scratch;
    Binding binding;
    try {
      bind(bundle, target, arguments, {{int64_t{1} << 40, 1 << 30}}, scratch, binding);
    } catch (const RuntimeError&) {
      // A failed check is a fair answer.
    }
  }
  output_regions(bundle.arguments, bundle.output_shapes, call);
}

}  // namespace
}  // namespace bromide::rt

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bromide;
  std::string bytes(reinterpret_cast<const char*>(data), size);
  rt::make_consistent(bytes);
  try {
    rt::Bundle bundle = rt::decode_bundle(bytes, nullptr, "input");
    for (const rt::ConstantData& constant : bundle.constants) constant.bytes.intact();
    rt::bind_all(bundle);
  } catch (const FileError&) {
  } catch (const RuntimeError&) {
  }
  return 0;
}
