#include "runtime/device.h"

#include <bromide/error.h>

#include "support/check.h"
#include "support/text.h"

namespace bromide::rt {

void Queue::replay(Graph& /*graph*/) { internal_error("this device has no graphs"); }

std::unique_ptr<Memory> Device::wrap(void* /*host*/, size_t /*bytes*/, bool /*written*/) {
  internal_error("this device cannot use the host's memory");
}

std::unique_ptr<Queue> Device::borrow_queue(void* /*native*/) {
  throw RuntimeError(concat(info().name, " has no streams or queues to run in"));
}

bool Device::accepts(const Code& /*code*/) const { return false; }

std::unique_ptr<Module> Device::load(const Code& /*code*/, bool /*strict_float*/) {
  throw RuntimeError(concat(info().name, " only copies; it cannot run kernels"));
}

std::unique_ptr<Graph> Device::record(std::span<const Launch> /*launches*/) {
  internal_error("this device has no graphs");
}

std::string_view intact_bytes(const Code& code) {
  const std::optional<std::string_view> bytes = code.bytes.intact();
  if (!bytes) throw FileError("its checksum does not match, so the bundle is damaged");
  return *bytes;
}

}  // namespace bromide::rt
