#include "support/cancellation.h"

#include <utility>

namespace bromide {
namespace {

thread_local const std::atomic<bool>* current = nullptr;

}  // namespace

Cancellable::Cancellable(const std::atomic<bool>& flag) : outer_(std::exchange(current, &flag)) {}
Cancellable::~Cancellable() { current = outer_; }

bool is_cancellable() { return current != nullptr; }
bool is_cancelled() { return current != nullptr && *current; }

}  // namespace bromide
