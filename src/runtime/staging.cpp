#include "runtime/staging.h"

#include <bromide/error.h>

#include "runtime/context.h"

namespace bromide::rt {
namespace {

/// Pinning a byte takes about six times as long as a plain copy of it.
constexpr int64_t kPinningCost = 6;

}  // namespace

bool Staging::would_pay_for(int64_t bytes) const {
  if (bytes < kLeastBytes || context_.info().shares_host_memory) return false;
  if (state_ != State::Closed) return state_ == State::Open;
  return plain_bytes_ + bytes >= kPinningCost * 2 * kChunks * kChunkBytes;
}

bool Staging::pays_for(int64_t bytes) {
  if (would_pay_for(bytes)) return open();
  if (bytes >= kLeastBytes) plain_bytes_ += bytes;
  return false;
}

bool Staging::open() {
  if (state_ != State::Closed) return state_ == State::Open;
  const std::lock_guard lock(mutex_);
  try {
    for (int i = 0; i < 2 * kChunks && state_ == State::Closed; ++i) {
      chunks_[i % 2][i / 2].memory = context_.pinned_pool().take(kChunkBytes);
    }
    if (state_ == State::Closed) state_ = State::Open;
  } catch (const RuntimeError&) {
    // Plain copies are only slower.
    for (int i = 0; i < 2 * kChunks; ++i) chunks_[i % 2][i / 2].memory.reset();
    state_ = State::Refused;
  }
  return state_ == State::Open;
}

Staging::Chunk* Staging::take(bool for_upload) {
  for (Chunk& chunk : chunks_[for_upload ? 0 : 1]) {
    if (chunk.taken.exchange(true, std::memory_order_acquire)) continue;
    try {
      if (chunk.uploading && chunk.upload->reached()) chunk.uploading = false;
    } catch (const RuntimeError&) {
      chunk.give_back();
      throw;
    }
    if (!chunk.uploading) return &chunk;
    chunk.give_back();
  }
  return nullptr;
}

}  // namespace bromide::rt
