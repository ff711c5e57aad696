#include <bromide/error.h>
#include <bromide/program.h>

#include "runtime/bundle_file.h"
#include "runtime/jit.h"
#include "runtime/loaded_program.h"
#include "runtime/precompiled.h"
#include "support/text.h"

namespace bromide {
namespace {

using Kind = ProgramParameter::Kind;

Program start(std::shared_ptr<const rt::Bundle> bundle, const ProgramOptions& options,
              int64_t began_ns) {
  const double read_ms = static_cast<double>(rt::now_ns() - began_ns) / 1e6;
  auto loaded = std::make_shared<rt::LoadedProgram>(std::move(bundle), options, read_ms);
  loaded->start();
  rt::LoadedProgram* const program = loaded.get();
  return Program({program, [loaded = std::move(loaded)](rt::LoadedProgram*) mutable {
                    loaded->silence();
                    loaded.reset();
                  }});
}

/// Interleaved if every plan of the bundle wants it so.
std::vector<int> preferred_order(const rt::Bundle& bundle, size_t argument) {
  std::vector<int> order;
  for (const rt::BundleTarget& target : bundle.targets) {
    for (const rt::Plan& plan : target.plans) {
      const rt::Layout& layout = plan.layouts[argument];
      if (layout.packed == 0 || layout.order.empty() || layout.order[0] == 0) return {};
      if (order.empty()) order = layout.order;
    }
  }
  return order;
}

RawBuffer blank_buffer(const rt::Bundle& bundle, size_t argument, const std::vector<int>& extents) {
  const rt::ArgumentInfo& info = bundle.arguments[argument];
  if (static_cast<int>(extents.size()) != info.rank) {
    throw RuntimeError(concat("'", info.name, "' has ", info.rank, " dimensions, but ",
                              extents.size(), " extents are known for it; give its size"));
  }
  RawBuffer buffer(info.type, extents, preferred_order(bundle, argument));
  buffer.set_name(info.name);
  return buffer;
}

}  // namespace

Program rt::make_program(std::shared_ptr<const Bundle> bundle, const ProgramOptions& options) {
  return start(std::move(bundle), options, now_ns());
}

Program Program::load(const std::string& path, const ProgramOptions& options) {
  const int64_t began = rt::now_ns();
  if (options.backend && !options.cpu_first) wake_device(*options.backend);
  return start(std::make_shared<rt::Bundle>(rt::read_bundle_file(path)), options, began);
}

Program Program::load_bytes(std::string_view bundle, const ProgramOptions& options,
                            std::shared_ptr<const void> owner) {
  const int64_t began = rt::now_ns();
  if (options.backend && !options.cpu_first) wake_device(*options.backend);
  rt::Bundle decoded = rt::decode_bundle(bundle, std::move(owner), "the bundle in memory");
  return start(std::make_shared<rt::Bundle>(std::move(decoded)), options, began);
}

rt::LoadedProgram& Program::loaded() const {
  if (!loaded_) throw RuntimeError("the program is undefined; load a bundle first");
  return *loaded_;
}

const std::string& Program::name() const { return loaded().bundle().name; }

const std::vector<ProgramParameter>& Program::parameters() const { return loaded().parameters(); }

const DeviceInfo& Program::device() const {
  return loaded().executor().context(rt::Place::Device).info();
}

void Program::call(CallArguments arguments) const { loaded().call(arguments, nullptr); }

Event Program::call_async(CallArguments arguments) const { return call_async(arguments, {}); }

Event Program::call_async(CallArguments arguments, const CallOptions& options) const {
  return loaded().call(arguments, &options);
}

void Program::enqueue(CallArguments arguments, void* stream) const {
  loaded().executor_in_use().enqueue(arguments, stream);
}

std::vector<std::vector<Dimension>> Program::output_shapes(CallArguments arguments,
                                                           const std::vector<int>& extents) const {
  const rt::Bundle& bundle = loaded().bundle();
  auto shapes = rt::output_regions(bundle.arguments, bundle.output_shapes, arguments, extents);
  for (size_t i = 0, next = 0; i < bundle.arguments.size(); ++i) {
    if (parameters()[i].kind == Kind::Output)
      rt::make_dense(shapes[next++], preferred_order(bundle, i));
  }
  return shapes;
}

std::vector<RawBuffer> Program::allocate_outputs(CallArguments arguments,
                                                 const std::vector<int>& extents) const {
  return rt::allocate_outputs(parameters(), output_shapes(arguments, extents));
}

void Program::prepare(const std::vector<std::vector<int>>& sizes) const {
  const std::vector<ProgramParameter>& all = parameters();
  std::vector<RawBuffer> buffers(all.size());
  std::vector<CallArgument> arguments(all.size());
  std::vector<int> estimated_output;
  bool outputs_missing = false;
  size_t given = 0;
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i].kind == Kind::Scalar) {
      if (all[i].default_value.kind() == CallArgument::Kind::Default) arguments[i] = 1;
      continue;
    }
    arguments[i] = buffers[i];
    if (given < sizes.size() || all[i].kind == Kind::Input) {
      buffers[i] = blank_buffer(loaded().bundle(), i,
                                given < sizes.size() ? sizes[given++] : all[i].estimated_extents);
    } else if (!std::exchange(outputs_missing, true) && sizes.empty()) {
      estimated_output = all[i].estimated_extents;
    }
  }
  if (given < sizes.size()) {
    throw RuntimeError(
        concat("'", name(), "' has ", given, " buffers, but ", sizes.size(), " sizes were given"));
  }
  if (outputs_missing) {
    const std::vector<RawBuffer> outputs = allocate_outputs(arguments, estimated_output);
    for (size_t i = 0, next = 0; i < all.size(); ++i) {
      if (all[i].kind != Kind::Output) continue;
      if (!buffers[i].defined()) buffers[i] = outputs[next];
      ++next;
    }
  }
  loaded().executor().prepare(arguments);
  loaded().note_prepared();
}

bool Program::ready() const { return loaded().ready(); }

bool Program::supports_precompiled() const { return device().backend == Backend::OpenCL; }

std::string Program::precompiled() const {
  if (!supports_precompiled()) {
    throw RuntimeError(concat("only OpenCL has pre-compiled programs; on ", device().name,
                              " the bundle's own binaries serve"));
  }
  rt::Executor& executor = loaded().executor();
  executor.context(rt::Place::Device).finish();
  return rt::encode_precompiled(executor.target(), device(), executor.kernels().binaries());
}

bool Program::set_precompiled(std::string_view bytes, std::string* reason) const {
  rt::Executor& executor = loaded().executor();
  try {
    executor.kernels().offer_binaries(rt::decode_precompiled(executor.target(), device(), bytes));
    return true;
  } catch (const FileError& error) {
    if (reason != nullptr) *reason = error.what();
    return false;
  }
}

ProgramStatistics Program::statistics() const { return loaded().statistics(); }

std::string Program::profile() const { return rt::format_profile(statistics()); }

BenchmarkResult Program::benchmark(CallArguments arguments, double seconds) const {
  return loaded().executor().benchmark(arguments, seconds);
}

}  // namespace bromide
