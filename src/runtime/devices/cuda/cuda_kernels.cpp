#include "runtime/devices/cuda/cuda_kernels.h"

#include <bromide/error.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>

#include "runtime/devices/argument_pointers.h"
#include "support/text.h"

namespace bromide::rt::cuda {
namespace {

/// Shared memory beyond 48 KiB must be asked for. This leaves room for a kernel's static part.
constexpr int64_t kSharedWithoutAsking = 32 * 1024;

struct CudaKernel final : Kernel {
  Function function = nullptr;
  const DeviceInfo* device = nullptr;
  std::string label;
  int threads = 1;
  bool is_chained = false;  // it waits for earlier kernels itself; see emit/chaining.h
  std::atomic<int64_t> shared_allowed{kSharedWithoutAsking};
  std::mutex mutex;

  void allow_shared(int64_t bytes) {
    if (bytes <= shared_allowed) return;
    if (bytes > device->max_shared_bytes) {
      throw RuntimeError(concat("the kernel '", label, "' needs ", bytes,
                                " bytes of shared memory, but ", device->name, " allows ",
                                device->max_shared_bytes, "; schedule it with smaller tiles"));
    }
    const std::lock_guard lock(mutex);
    if (bytes <= shared_allowed) return;
    check(driver.cuFuncSetAttribute(function, FunctionAttribute::MaxDynamicShared,
                                    static_cast<int>(bytes)),
          "give a kernel its shared memory");
    shared_allowed = bytes;
  }
};

class CudaModule final : public Module {
 public:
  CudaModule(Context context, const DeviceInfo& device, const Code& code)
      : device_(device), image_(code.bytes), module_(context) {
    const std::string_view bytes = intact_bytes(code);
    const ContextScope scope(context);
    check(driver.cuModuleLoadData(module_.out(), bytes.data()), "load kernels");
    // To compute-sanitizer, asking for a function that is missing is an error in the program.
    constexpr const char* kMarker = "bromide_chained";
    Function marker = nullptr;
    is_chained_ = driver.cuGraphAddDependencies != nullptr && device.compute_capability >= 90 &&
                  bytes.find(kMarker) != std::string_view::npos &&
                  driver.cuModuleGetFunction(&marker, module_.get(), kMarker) == kSuccess;
  }

  std::unique_ptr<Kernel> kernel(const KernelInfo& info) override {
    const ContextScope scope(module_.context());
    auto kernel = std::make_unique<CudaKernel>();
    const Result found =
        driver.cuModuleGetFunction(&kernel->function, module_.get(), info.symbol.c_str());
    if (found != kSuccess) fail(found, concat("load the kernel '", info.symbol, "'").c_str());
    int limit = 0;
    check(
        driver.cuFuncGetAttribute(&limit, FunctionAttribute::MaxThreadsPerBlock, kernel->function),
        "query a kernel");
    if (info.threads > limit) {
      throw RuntimeError(concat("the kernel '", info.label, "' has blocks of ", info.threads,
                                " threads, but as built for ", device_.name, " it can run ", limit,
                                "; schedule it with smaller blocks"));
    }
    kernel->device = &device_;
    kernel->label = info.label;
    kernel->threads = info.threads;
    kernel->is_chained = is_chained_;
    return kernel;
  }

 private:
  const DeviceInfo& device_;
  Blob image_;  // the driver loads kernels lazily
  Owned<ModuleHandle, &Driver::cuModuleUnload> module_;
  bool is_chained_ = false;
};

}  // namespace

bool runs_on(const Code& code, int capability) {
  const size_t separator = code.built_for.find('_');
  if (code.kind == Code::Kind::Source || separator == std::string::npos) return false;
  char* suffix = nullptr;
  const long built = std::strtol(code.built_for.c_str() + separator + 1, &suffix, 10);
  if (*suffix == 'a') return built == capability;
  const bool needs_same_major = code.kind == Code::Kind::Binary || *suffix == 'f';
  return built <= capability && (!needs_same_major || built / 10 == capability / 10);
}

std::unique_ptr<Module> load_module(Context context, const DeviceInfo& device, const Code& code) {
  return std::make_unique<CudaModule>(context, device, code);
}

KernelNodeParams prepare_launch(const Launch& launch, void** params) {
  auto& kernel = static_cast<CudaKernel&>(*launch.kernel);
  if (launch.grid[0] > INT32_MAX || launch.grid[1] > 65535 || launch.grid[2] > 65535) {
    throw RuntimeError(concat("the kernel '", kernel.label, "' needs a grid of ",
                              join(launch.grid, " x "), " blocks, which is more than CUDA allows"));
  }
  kernel.allow_shared(launch.shared_bytes);
  KernelNodeParams result;
  result.function = kernel.function;
  for (int axis = 0; axis < 3; ++axis) result.grid[axis] = static_cast<unsigned>(launch.grid[axis]);
  result.block[0] = static_cast<unsigned>(kernel.threads);
  if (launch.written_block != nullptr) std::copy_n(launch.written_block, 3, result.block);
  result.shared_bytes = static_cast<unsigned>(launch.shared_bytes);
  result.params = launch.args.empty() ? nullptr : params;
  return result;
}

bool CudaGraph::Node::matches(const Launch& launch) const {
  const uint64_t* next = state.data();
  bool same = state.size() == launch.args.size() + 4;
  for (const int64_t blocks : launch.grid) same = same && *next++ == static_cast<uint64_t>(blocks);
  same = same && *next++ == static_cast<uint64_t>(launch.shared_bytes);
  for (const LaunchArg& arg : launch.args) same = same && *next++ == flat_value(arg);
  return same;
}

void CudaGraph::Node::remember(const Launch& launch) {
  state.assign(launch.grid, launch.grid + 3);
  state.push_back(static_cast<uint64_t>(launch.shared_bytes));
  for (const LaunchArg& arg : launch.args) state.push_back(flat_value(arg));
}

CudaGraph::CudaGraph(Context context, std::span<const Launch> launches)
    : nodes_(launches.size()), source_(context), executable_(context) {
  const ContextScope scope(context);
  check(driver.cuGraphCreate(source_.out(), 0), "create a graph");
  std::vector<GraphNode> after;
  for (size_t i = 0; i < launches.size(); ++i) {
    after.clear();
    for (const int earlier : launches[i].after) after.push_back(nodes_[earlier].handle);
    ArgumentPointers args(launches[i].args);
    const KernelNodeParams params = prepare_launch(launches[i], args.get());
    const bool is_chained =
        static_cast<const CudaKernel&>(*launches[i].kernel).is_chained && !launches[i].starts_run;
    const size_t waits = is_chained ? 0 : after.size();
    check(driver.cuGraphAddKernelNode(&nodes_[i].handle, source_.get(),
                                      waits == 0 ? nullptr : after.data(), waits, &params),
          "add a kernel to a graph");
    for (size_t edge = waits; edge < after.size(); ++edge) {
      const ChainedEdge chained;
      check(driver.cuGraphAddDependencies(source_.get(), &after[edge], &nodes_[i].handle, &chained,
                                          1),
            "chain the kernels of a graph");
    }
    nodes_[i].remember(launches[i]);
  }
  check(driver.cuGraphInstantiateWithFlags(executable_.out(), source_.get(), 0), "build a graph");
}

void CudaGraph::update(std::span<const Launch> launches) {
  for (size_t i = 0; i < launches.size(); ++i) {
    if (nodes_[i].matches(launches[i])) continue;
    const ContextScope scope(source_.context());
    ArgumentPointers args(launches[i].args);
    const KernelNodeParams params = prepare_launch(launches[i], args.get());
    check(driver.cuGraphExecKernelNodeSetParams(executable_.get(), nodes_[i].handle, &params),
          "update a graph");
    nodes_[i].remember(launches[i]);
  }
}

}  // namespace bromide::rt::cuda
