#include "runtime/claims.h"

#include <pthread.h>

#include <algorithm>

#include "runtime/storage.h"

namespace bromide::rt {
namespace {

struct Entry {
  Job* job;
  const RawBuffer* view;
  Claim claim;
};

/// Read without the lock, so that calls pay nothing while there are no jobs.
constinit std::atomic<bool> any_claims{false};
thread_local int calls_entered = 0;

struct Table {
  std::mutex mutex;
  std::vector<Entry> entries;  // oldest first
};

/// Never destroyed. A forked child has none of its parent's jobs.
Table& table() {
  static auto* current = new Table;
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { new (current) Table; });
  return *current;
}

bool has_same_elements(const RawBuffer& a, const RawBuffer& b) {
  const auto same = [](const Dimension& x, const Dimension& y) {
    return x.extent == y.extent && x.stride == y.stride;
  };
  return Storage::address_bits(a) == Storage::address_bits(b) && a.type() == b.type() &&
         std::equal(a.shape().begin(), a.shape().end(), b.shape().begin(), b.shape().end(), same);
}

/// Newest first, and none that a visited one already follows. The table is locked.
void for_each_conflict(const RawBuffer& view, Claim claim, FunctionRef<void(const Entry&)> visit) {
  const std::vector<Entry>& entries = table().entries;
  for (auto entry = entries.rbegin(); entry != entries.rend(); ++entry) {
    if (claim == Claim::Read && entry->claim == Claim::Read) continue;
    const bool moves = claim == Claim::Move || entry->claim == Claim::Move;
    if (!(moves && &Storage::of(view) == &Storage::of(*entry->view)) &&
        !Storage::may_overlap(view, *entry->view)) {
      continue;
    }
    visit(*entry);
    if (!moves && entry->claim == Claim::Write && has_same_elements(view, *entry->view)) return;
  }
}

}  // namespace

void ClaimingJob::expect_views(size_t count) {
  if (views_.size() < count) views_.resize(count);
  claims_.clear();
}

const RawBuffer& ClaimingJob::add_view(const RawBuffer& view, Claim claim, bool borrow) {
  RawBuffer& kept = views_[claims_.size()];
  Storage::keep_view(kept, view, borrow);
  claims_.push_back(claim);
  return kept;
}

void ClaimingJob::start(const std::vector<Event>& after) {
  for (const Event& event : after) follow(event.marker(), Need::Result);
  uint64_t rewritten = 0;  // a bit for each view that a job in flight writes
  {
    // All at once, or two jobs could each come first at one buffer.
    const std::lock_guard lock(table().mutex);
    for (size_t i = 0; i < claims_.size(); ++i) {
      for_each_conflict(views_[i], claims_[i], [&](const Entry& entry) {
        const bool feeds = entry.claim == Claim::Write && claims_[i] != Claim::Write;
        follow(entry.job->shared_from_this(), feeds ? Need::Data : Need::Turn);
        if (feeds && i < 64) rewritten |= uint64_t{1} << i;
      });
    }
    std::vector<Entry>& entries = table().entries;
    if (entries.capacity() < entries.size() + claims_.size())
      entries.reserve(2 * (entries.size() + claims_.size()) + 64);
    for (size_t i = 0; i < claims_.size(); ++i) entries.push_back({this, &views_[i], claims_[i]});
    any_claims = true;
  }
  for (size_t i = 0; i < claims_.size(); ++i) {
    Storage& storage = Storage::of(views_[i]);
    storage.note_claim(claims_[i] != Claim::Read);
    if (claims_[i] != Claim::Write && (i >= 64 || (rewritten >> i & 1) == 0))
      fail(storage.failure_of(views_[i]));
  }
  submit();
}

void ClaimingJob::drop_claims() noexcept {
  if (claims_.empty()) return;
  for (size_t i = 0; i < claims_.size(); ++i) {
    if (claims_[i] == Claim::Write) Storage::of(views_[i]).note_outcome(views_[i], failure());
  }
  const std::lock_guard lock(table().mutex);
  std::erase_if(table().entries, [this](const Entry& entry) { return entry.job == this; });
  any_claims = !table().entries.empty();
  claims_.clear();
}

void ClaimingJob::let_go() noexcept {
  drop_claims();
  for (RawBuffer& view : views_) Storage::drop_view(view);
}

bool is_claimed(const RawBuffer& view, bool writes) {
  if (!writes && Storage::of(view).failure_of(view)) return true;
  if (!any_claims) return false;
  bool claimed = false;
  const std::lock_guard lock(table().mutex);
  for_each_conflict(view, writes ? Claim::Write : Claim::Read,
                    [&](const Entry&) { claimed = true; });
  return claimed;
}

void wait_for_claims(const RawBuffer& view, bool writes) {
  if (any_claims) {
    std::vector<std::shared_ptr<Job>> jobs;
    {
      const std::lock_guard lock(table().mutex);
      for_each_conflict(view, writes ? Claim::Write : Claim::Read,
                        [&](const Entry& entry) { jobs.push_back(entry.job->shared_from_this()); });
    }
    for (const std::shared_ptr<Job>& job : jobs) job->wait_until(Job::Stage::Queued);
    if (!writes && !jobs.empty()) jobs.front()->reached();
  }
  if (writes) return;
  const std::shared_ptr<Failure> failure = Storage::of(view).failure_of(view);
  if (failure && !failure->reported.exchange(true)) failure->raise();
}

void wait_for_claims(const Storage& storage, bool writes) {
  if (!any_claims || calls_entered > 0) return;
  std::vector<std::shared_ptr<Job>> jobs;
  {
    const std::lock_guard lock(table().mutex);
    for (const Entry& entry : table().entries) {
      if (&Storage::of(*entry.view) == &storage && (writes || entry.claim != Claim::Read)) {
        jobs.push_back(entry.job->shared_from_this());
      }
    }
  }
  for (const std::shared_ptr<Job>& job : jobs) job->wait_until(Job::Stage::Queued);
}

HostAccess access_left_by_claims(const Storage& storage) {
  if (!any_claims) return HostAccess::Write;
  HostAccess left = HostAccess::Write;
  const std::lock_guard lock(table().mutex);
  for (const Entry& entry : table().entries) {
    if (&Storage::of(*entry.view) != &storage) continue;
    left = std::min(left, entry.claim == Claim::Read ? HostAccess::Read : HostAccess::None);
  }
  return left;
}

WithinCall::WithinCall() { ++calls_entered; }
WithinCall::~WithinCall() { --calls_entered; }
bool WithinCall::is_active() { return calls_entered > 0; }

}  // namespace bromide::rt
