// The memory behind buffers, and where its newest copy is.
#pragma once

#include <bromide/copy_device.h>
#include <bromide/raw_buffer.h>

#include <mutex>

#include "runtime/context.h"
#include "runtime/host_memory.h"
#include "runtime/transfer.h"

namespace bromide::rt {

struct Failure;

/// A device's copy of one view of a storage. It has just that view's elements, so writing it back
/// touches no others.
struct Mirror {
  enum class State : uint8_t {
    Stale,
    Current,  // equal to the host's
    Newest,   // the host's is out of date
  };

  Context* context = nullptr;
  MemoryPool::Block memory;
  Strides strides{};
  // The view.
  std::vector<Dimension> shape;
  int element_bytes = 0;
  int64_t offset_bytes = 0;

  State state = State::Stale;  // guarded by the storage's mutex

  Placement placement() const { return {{memory.get(), 0}, strides}; }
};

/// Threads may use one storage at once, as long as none writes elements that another uses.
class Storage {
 public:
  enum class Kind : uint8_t {
    Owned,
    LentHost,  // may change at any time, so it has no mirrors
    LentDevice,
    Remote,  // behind a device that only copies
  };

  explicit Storage(size_t bytes);
  Storage(char* lent, std::shared_ptr<void> keep_alive);
  /// `bytes` is the size of a cl_mem.
  Storage(Backend backend, uint64_t address, std::shared_ptr<void> keep_alive, size_t bytes = 0);
  /// Memory of our own, which serves as lent memory does.
  Storage(Backend backend, const std::shared_ptr<Memory>& memory);
  Storage(std::shared_ptr<CopyDevice> device, uint64_t address);
  ~Storage();

  static Storage& of(const RawBuffer& buffer) { return buffer.storage(); }
  /// Throws RuntimeError for an impossible type or shape.
  static RawBuffer make_view(std::shared_ptr<Storage> storage, Type type,
                             std::vector<Dimension> shape, int64_t offset_bytes);
  /// Makes `kept` equal to `view`. With `borrow`, it does not keep alive a storage whose memory
  /// nothing else keeps alive, so that the storage's destructor can wait for work in flight.
  static void keep_view(RawBuffer& kept, const RawBuffer& view, bool borrow);
  /// Leaves it undefined, but frees nothing of its own.
  static void drop_view(RawBuffer& view) { view.storage_.reset(); }
  /// Where the view's own elements are, whether or not they are current.
  static Placement home(const RawBuffer& view);
  static uint64_t address_bits(const RawBuffer& view);
  static bool may_overlap(const RawBuffer& a, const RawBuffer& b);
  /// Between views of equal extents that do not overlap.
  static void copy(RawBuffer& to, const RawBuffer& from);

  Kind kind() const { return kind_; }
  bool is_on_host() const { return kind_ <= Kind::LentHost; }
  CopyDevice* remote() const { return remote_.get(); }
  /// Of lent device memory.
  Backend backend() const { return backend_; }
  char* host() const { return host_; }
  const std::atomic<HostAccess>& host_access() const { return access_; }
  uint64_t id() const { return id_; }
  const std::string& name() const { return name_; }
  void set_name(const std::string& name) { name_ = name; }

  /// Waits and copies until the host may do this.
  void acquire_host(HostAccess access);
  /// Makes the host's memory current, and treats it as lent from now on.
  void expose_host();

  /// The mirror of an owned `view` with these strides. With `filled`, it is brought up to date.
  std::shared_ptr<Mirror> mirror(const RawBuffer& view, Context& context, const Strides& strides,
                                 bool filled);
  /// The view's mirror on that device, if it has one in at least that state.
  std::shared_ptr<Mirror> find_mirror(const RawBuffer& view, const Context& context,
                                      Mirror::State least);
  /// Those that the host's memory lacks.
  std::vector<std::shared_ptr<Mirror>> newest_mirrors();
  /// Notes that a flow has made the mirror and the host's memory equal.
  void note_equal(Mirror& mirror);
  /// Notes that queued work writes the mirror.
  void commit(const std::shared_ptr<Mirror>& mirror);
  /// Notes that work which was to write the mirror failed part of the way.
  void abandon(Mirror& mirror);
  /// Notes that the context's queued work reads or writes the home memory.
  void hold(Context& context, bool written);

  /// An input that a call read from the host's memory, and that has not changed since, is worth a
  /// mirror the next time.
  void note_passing();
  bool has_passed_unchanged() const { return passed_unchanged_; }

  /// Notes that a job has claimed some of it, so that host access must ask first.
  void note_claim(bool writes);
  /// A job that was to write the view has ended, with this failure or none.
  void note_outcome(const RawBuffer& view, const std::shared_ptr<Failure>& failure);
  /// The failure that left the view's elements unwritten, unless the application knows of it.
  std::shared_ptr<Failure> failure_of(const RawBuffer& view);

  /// Whether queued work may still be using the home memory.
  bool in_flight(Context& context);
  void wait_for_devices();
  void drop_mirrors();
  /// The view's elements have been written behind the storage's back.
  void declare_host_newest(const RawBuffer& view);
  bool has_mirror_in(Mirror::State least);

 private:
  static uint64_t next_id();
  static ByteRange bytes_of(const RawBuffer& view);
  void write_back(const Mirror* except);
  void wait_for(std::array<uint64_t, kBackends>& tickets);
  void fill(Mirror& mirror, const RawBuffer& view);
  void keep(const std::shared_ptr<Mirror>& mirror);
  void restrict_host(HostAccess most);

  std::atomic<Kind> kind_;
  HostMemory owned_;
  char* host_ = nullptr;
  Backend backend_ = Backend::Cpu;
  Memory lent_device_;
  const Memory* device_memory_ = &lent_device_;
  std::shared_ptr<void> keep_alive_;
  std::shared_ptr<CopyDevice> remote_;
  uint64_t id_ = next_id();
  std::string name_;

  std::mutex mutex_;
  std::atomic<HostAccess> access_{HostAccess::Write};
  std::vector<std::shared_ptr<Mirror>> mirrors_;  // oldest first
  /// For each back end, the ticket of the last work that reads or writes the home memory.
  std::array<uint64_t, kBackends> reading_{}, writing_{};
  std::atomic<bool> passed_unchanged_{false}, has_failure_{false};
  std::shared_ptr<Failure> failure_;
  ByteRange failed_bytes_;
};

}  // namespace bromide::rt
