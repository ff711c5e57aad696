// The memory behind buffers.
#pragma once

#include <bromide/raw_buffer.h>

#include "runtime/host_memory.h"

namespace bromide::rt {

class Storage {
 public:
  explicit Storage(size_t bytes) : owned_(bytes), host_(owned_.data()) {}
  Storage(char* lent, std::shared_ptr<void> keep_alive)
      : host_(lent), keep_alive_(std::move(keep_alive)) {}
  Storage(Backend backend, uint64_t address, std::shared_ptr<void> keep_alive);

  char* host() const { return host_; }
  const std::atomic<HostAccess>& host_access() const { return access_; }
  uint64_t id() const { return id_; }
  const std::string& name() const { return name_; }
  void set_name(const std::string& name) { name_ = name; }

  static bool may_overlap(const RawBuffer& a, const RawBuffer& b);
  static void copy(RawBuffer& to, const RawBuffer& from);

 private:
  static uint64_t next_id();

  HostMemory owned_;
  char* host_ = nullptr;
  std::shared_ptr<void> keep_alive_;
  std::atomic<HostAccess> access_{HostAccess::Write};
  uint64_t id_ = next_id();
  std::string name_;
};

}  // namespace bromide::rt
