// Which buffers the jobs in flight use, so that whatever else uses them comes after. Claims go by
// address, as several buffers may lend the same memory.
#pragma once

#include <bromide/event.h>
#include <bromide/raw_buffer.h>

#include <vector>

#include "runtime/job.h"

namespace bromide::rt {

enum class Claim : uint8_t {
  Read,
  Write,
  Move,  // it changes where the newest copy is, which concerns the whole storage
};

class ClaimingJob : public Job {
 protected:
  /// Makes room for this many views.
  void expect_views(size_t count);
  /// Returns the job's own copy of it. See `Storage::keep_view` for `borrow`.
  const RawBuffer& add_view(const RawBuffer& view, Claim claim, bool borrow = true);
  /// Claims the views, behind all who have claimed them before, and submits the job.
  void start(const std::vector<Event>& after);
  void drop_claims() noexcept;
  void let_go() noexcept override;

 private:
  std::vector<RawBuffer> views_;  // the first `claims_.size()` are in use
  std::vector<Claim> claims_;
};

bool is_claimed(const RawBuffer& view, bool writes);
/// Throws the failure of a job that was to write what is now to be read, unless that is known.
void wait_for_claims(const RawBuffer& view, bool writes);
/// Within a call it does nothing.
void wait_for_claims(const Storage& storage, bool writes);
HostAccess access_left_by_claims(const Storage& storage);

/// While it lives, this thread works for a call whose turn at its buffers has come.
class WithinCall {
 public:
  WithinCall();
  WithinCall(const WithinCall&) = delete;
  ~WithinCall();
  static bool is_active();
};

}  // namespace bromide::rt
