// Asynchronous copies and matrix instructions, under the names that emitted kernels call where
// __CUDA_ARCH__ is undefined. Part of shim.h.
#pragma once

namespace standin {

inline constexpr int kMostThreads = 1024, kMostPending = 256;

/// What a thread has started and not waited for.
struct Pending {
  struct Item {
    unsigned char* shared;
    const unsigned char* global;
    int size, bytes;
    unsigned batch;
  };
  Item items[kMostPending];
  unsigned first, end, batches;

  STANDIN_UNCHECKED void add(Item item) {
    if (end - first == kMostPending) standin_state.fault(719, "too much asynchronous work");
    item.batch = batches;
    items[end++ % kMostPending] = item;
  }
  /// The oldest item of all but the latest `spared` batches.
  STANDIN_UNCHECKED const Item* take(unsigned spared) {
    const Item& oldest = items[first % kMostPending];
    if (first == end || batches - oldest.batch <= spared) return nullptr;
    ++first;
    return &oldest;
  }
};

struct Registers {
  unsigned a[4], b[2];
};

struct MatrixState {
  Pending copies, reads;
  bool is_in_products;
  /// Lanes read each other's. With two, a lane may go on to its next instruction meanwhile.
  Registers registers[2];
  int turn;
  unsigned signals[32];
};

// A template, so that only the kernels that need it have the memory.
template <int = 0>
STANDIN_UNCHECKED inline MatrixState& matrix_state(int thread = threadIdx.x) {
  static MatrixState states[kMostThreads];
  return states[thread];
}

STANDIN_UNCHECKED inline void require_aligned(const void* address, int bytes) {
  if (reinterpret_cast<unsigned long>(address) % bytes != 0)
    standin_state.fault(716, "a misaligned access");
}

STANDIN_UNCHECKED inline void meet_in_warp(Word value, Word* values) {
  if (standin_state.exchange(~0U, value, values, false) != ~0U)
    standin_state.fault(719, "a matrix instruction without its whole warp");
}

STANDIN_UNCHECKED inline float float_of(unsigned bits) {
  const union {
    unsigned bits;
    float value;
  } both{bits};
  return both.value;
}

STANDIN_UNCHECKED inline float from_f16(unsigned word, int half) {
  const unsigned bits = word >> 16 * half & 0xFFFF;
  const unsigned rest = (bits & 0x7FFF) << 13;
  const float size = rest >= 0x0F800000 ? float_of(rest | 0x7F800000) : float_of(rest) * 0x1p112F;
  return (bits & 0x8000) != 0 ? -size : size;
}
STANDIN_UNCHECKED inline float from_bf16(unsigned word, int half) {
  return float_of(word >> 16 * half << 16);
}
STANDIN_UNCHECKED inline float from_tf32(unsigned word, int /*half*/) {
  return float_of(word & ~0x1FFFU);
}

template <float (*element)(unsigned, int), int kInWord>
STANDIN_UNCHECKED inline void multiply(const unsigned* a, unsigned b0, unsigned b1, float* c) {
  MatrixState& own = matrix_state();
  const int turn = own.turn ^= 1;
  own.registers[turn] = {{a[0], a[1], a[2], a[3]}, {b0, b1}};
  Word unused[kWarpSize];
  meet_in_warp(0, unused);
  const int lane = threadIdx.x % kWarpSize;
  const MatrixState* const warp = &own - lane;
  for (int i = 0; i < 4; ++i) {
    for (int word = 0; word < 8; ++word) {
      const unsigned left = warp[lane / 4 * 4 + word % 4].registers[turn].a[word / 4 * 2 + i / 2];
      const unsigned right =
          warp[(lane % 4 * 2 + i % 2) * 4 + word % 4].registers[turn].b[word / 4];
      for (int half = 0; half < kInWord; ++half) c[i] += element(left, half) * element(right, half);
    }
  }
}

}  // namespace standin

/// The target is spoilt at once and filled only by the wait, so a read in between is noticed.
template <int size>
STANDIN_UNCHECKED inline void start_copy(const void* to, const void* from, int bytes) {
  standin::require_aligned(to, size);
  standin::require_aligned(from, size);
  if (bytes < 0 || bytes > size) standin_state.fault(719, "a copy reads more than it writes");
  if (bytes > 0) standin_state.access(from, bytes, false);
  standin_state.access(to, size, true);
  auto* const shared = static_cast<unsigned char*>(const_cast<void*>(to));
  for (int i = 0; i < size; ++i) shared[i] = 0xFF;
  standin::matrix_state().copies.add(
      {shared, static_cast<const unsigned char*>(from), size, bytes});
}
STANDIN_UNCHECKED inline void commit_copies() { ++standin::matrix_state().copies.batches; }
template <int batches>
STANDIN_UNCHECKED inline void await_copies() {
  while (const auto* copy = standin::matrix_state().copies.take(batches)) {
    standin_state.access(copy->shared, copy->size, true);
    for (int i = 0; i < copy->size; ++i) copy->shared[i] = i < copy->bytes ? copy->global[i] : 0;
  }
}

STANDIN_UNCHECKED inline void emulate_load_matrices(unsigned* words, const void* row,
                                                    bool transposes) {
  standin::require_aligned(row, 16);
  standin_state.access(row, 16, false);
  standin::MatrixState& own = standin::matrix_state();
  if (own.is_in_products) own.reads.add({static_cast<unsigned char*>(const_cast<void*>(row))});
  standin::Word rows[warpSize];
  standin::meet_in_warp(reinterpret_cast<standin::Word>(row), rows);
  const int lane = threadIdx.x % warpSize;
  for (int matrix = 0; matrix < 4; ++matrix) {
    words[matrix] = 0;
    for (int half = 0; half < 2; ++half) {
      const int along = lane % 4 * 2 + half;
      const auto* source = reinterpret_cast<const unsigned short*>(
          rows[8 * matrix + (transposes ? along : lane / 4)]);
      words[matrix] |= unsigned{source[transposes ? lane / 4 : along]} << 16 * half;
    }
  }
}

#define emulate_multiply_f16 standin::multiply<standin::from_f16, 2>
#define emulate_multiply_bf16 standin::multiply<standin::from_bf16, 2>
#define emulate_multiply_tf32 standin::multiply<standin::from_tf32, 1>

// A group's products run a warp at a time, at once. Their operands count as read again at the wait,
// as the cores may read them until then.
inline void publish_shared() {}
STANDIN_UNCHECKED inline void begin_products() { standin::matrix_state().is_in_products = true; }
STANDIN_UNCHECKED inline void commit_products() {
  standin::matrix_state().is_in_products = false;
  ++standin::matrix_state().reads.batches;
}
template <int batches>
STANDIN_UNCHECKED inline void await_products() {
  while (const auto* read = standin::matrix_state().reads.take(batches))
    standin_state.access(read->shared, 16, false);
}

// Each signal must be waited for once after each copy, with the right parity.
STANDIN_UNCHECKED inline unsigned& signal_events(const void* signal) {
  return standin::matrix_state().signals[reinterpret_cast<unsigned long>(signal) / 8 % 32];
}
STANDIN_UNCHECKED inline void emulate_reset(const void* signal) { signal_events(signal) = 0; }
STANDIN_UNCHECKED inline void emulate_signal(const void* signal) {
  if (signal_events(signal)++ % 2 != 0) standin_state.fault(719, "a signal that nobody waited for");
}
STANDIN_UNCHECKED inline void emulate_wait(const void* signal, int parity) {
  if (signal_events(signal)++ % 4 != 2 * parity + 1U)
    standin_state.fault(719, "a wait for a signal that has passed or never comes");
}
