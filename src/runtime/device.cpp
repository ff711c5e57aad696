#include "runtime/device.h"

#include <bromide/error.h>
#include <bromide/event.h>

#include "support/check.h"
#include "support/text.h"

namespace bromide {
namespace rt {

void Queue::replay(Graph& /*graph*/) { internal_error("this device has no graphs"); }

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

}  // namespace rt

void Event::wait() const {
  if (marker_) marker_->wait();
}

bool Event::done() const { return !marker_ || marker_->reached(); }

}  // namespace bromide
