// CUDA's modules, kernels and graphs.
#pragma once

#include <vector>

#include "runtime/device.h"
#include "runtime/devices/cuda/cuda_driver.h"

namespace bromide::rt::cuda {

/// Whether a cubin or PTX suits a device of this compute capability.
bool runs_on(const Code& code, int capability);

std::unique_ptr<Module> load_module(Context context, const DeviceInfo& device, const Code& code);

/// Checks a launch against the device's limits. The context is current.
KernelNodeParams prepare_launch(const Launch& launch, void** params);

/// Built node by node. Capture would need a stream to itself, and gives no handles to update.
class CudaGraph final : public Graph {
 public:
  CudaGraph(Context context, std::span<const Launch> launches);
  void update(std::span<const Launch> launches) override;
  GraphExec executable() const { return executable_.get(); }

 private:
  struct Node {
    GraphNode handle = nullptr;
    std::vector<uint64_t> state;  // the grid, shared bytes and arguments that the driver has

    bool matches(const Launch& launch) const;
    void remember(const Launch& launch);
  };

  std::vector<Node> nodes_;
  Owned<GraphHandle, &Driver::cuGraphDestroy> source_;  // updates name its nodes, so it stays
  Owned<GraphExec, &Driver::cuGraphExecDestroy> executable_;
};

}  // namespace bromide::rt::cuda
