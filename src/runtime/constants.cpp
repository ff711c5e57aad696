#include "runtime/constants.h"

#include <bromide/error.h>

#include "support/text.h"

namespace bromide::rt {

int64_t Constants::bytes_to_upload(int index) const {
  const auto bytes = static_cast<int64_t>(bundle_.constants[index].bytes.size());
  return entries_[index].uploaded ? 0 : MemoryPool::rounded(bytes);
}

const char* Constants::on_host(int index) {
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[index];
  if (entry.host == nullptr) {
    const ConstantData& data = bundle_.constants[index];
    const std::optional<std::string_view> bytes = data.bytes.intact();
    if (!bytes) {
      throw FileError(concat("the constant '", data.name, "' of '", bundle_.name,
                             "' is damaged; copy or compile the bundle again"));
    }
    entry.host = bytes->data();
  }
  return entry.host;
}

Address Constants::on_device(int index, Context& device) {
  const Address host = Address::of_host(on_host(index));
  const std::lock_guard lock(mutex_);
  Entry& entry = entries_[index];
  if (!entry.device) {
    const size_t bytes = bundle_.constants[index].bytes.size();
    MemoryPool::Block block = device.pool().take(static_cast<int64_t>(bytes));
    const TimeTotal::Scope timing(device.copy_time);
    device.queue().copy({{block.get(), 0}, host, bytes});
    block->ticket = device.ticket();
    entry.uploaded = true;
    entry.device = std::move(block);
  }
  return {entry.device.get(), 0};
}

void Constants::check_all() {
  for (size_t i = 0; i < entries_.size(); ++i) on_host(static_cast<int>(i));
}

}  // namespace bromide::rt
