// Devices that only copy, such as DMA engines. The application supplies the driver.
#pragma once

#include <bromide/event.h>
#include <bromide/raw_buffer.h>

namespace bromide {

class CopyDevice {
 public:
  /// `count` runs of `bytes`. The pitches count bytes, and matter only for several runs.
  struct Rows {
    void* host;
    uint64_t address;  // in the device's memory
    size_t bytes, count, host_pitch, device_pitch;
  };

  virtual ~CopyDevice() = default;

  /// Each starts a copy, to or from the host, and returns an event for its end (see Signal). They
  /// are called from any thread, and must not wait. A failure is thrown, or given to the event.
  virtual Event read(const Rows& rows) = 0;
  virtual Event write(const Rows& rows) = 0;
};

/// Lends memory that only `device` reaches; `address` is that of the element at the mins. Stages on
/// the CPU can take it as an input or an output.
RawBuffer from_copy_device(std::shared_ptr<CopyDevice> device, Type type, uint64_t address,
                           std::vector<Dimension> shape);

}  // namespace bromide
