// Other libraries' arrays as buffers, and buffers as theirs, without copies.
#pragma once

#include <bromide/raw_buffer.h>

#include "bindings.h"

namespace bromide::python {

struct ExchangeApi;

/// What a bromide.Buffer holds.
struct Array {
  RawBuffer buffer;
  bool is_read_only = false;
};

/// The C++ side of a `Library` of _libraries.py, which says what the hooks do. Any may be None.
struct Library {
  /// Of the array's type.
  static const Library& of(nb::handle array);

  /// Nothing if the library has no stream of its caller's.
  std::optional<void*> current_stream(int device) const;

  const ExchangeApi* api = nullptr;
  bool is_own = false, is_immutable = false;
  nb::object check, capsule, stream, empty, empty_in_order, adopt;
};

/// An array, for as long as a call uses it. It is made and destroyed under the GIL. Copies of the
/// buffer keep the array alive, and may die on any thread.
class Loan {
 public:
  Loan() = default;
  explicit Loan(RawBuffer own) : array{std::move(own)} {}
  /// `name` is for messages. An array that `is_new` has just come from its library's `empty`.
  Loan(nb::handle source, const std::string& name, bool is_new = false);
  Loan(Loan&&) = default;
  Loan& operator=(Loan&&) = default;
  ~Loan();

  /// Refuses what is read-only.
  void require_writable(const std::string& name) const;

  Array array;
  const Library* library = nullptr;
  std::optional<int> cuda_device;  // of another library's array

  struct Hold;

 private:
  std::shared_ptr<Hold> hold_;
};

/// Waits for the work in a CUDA stream. The GIL should be released.
void finish_stream(void* stream);

/// Dense memory for a library that cannot allocate an output itself.
RawBuffer allocate_for_others(Type type, std::vector<Dimension> shape, bool on_cuda);

/// An object with `__dlpack__` that shares the buffer's elements.
nb::object share(const Array& array, bool on_cuda);

/// Once Python is shutting down, arrays that Bromide's threads let go of are left as they are.
void stop_releasing_arrays();

}  // namespace bromide::python
