#pragma once

#include <string>
#include <string_view>

namespace bromide::rt {

/// A shared object loaded from memory.
class SharedObject {
 public:
  /// Throws RuntimeError with the loader's reason.
  explicit SharedObject(std::string_view bytes);
  ~SharedObject();
  SharedObject(const SharedObject&) = delete;
  SharedObject& operator=(const SharedObject&) = delete;

  /// Null if there is none.
  void* symbol(const std::string& name) const;

 private:
  void* handle_ = nullptr;
};

}  // namespace bromide::rt
