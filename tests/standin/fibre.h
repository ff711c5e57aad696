// Switching between stacks.
#pragma once

#include <cstddef>

#if !defined(__x86_64__)
#include <ucontext.h>
#endif

namespace standin {

#if defined(__x86_64__)

extern "C" __attribute__((visibility("hidden"))) void switch_stacks(void** saved, void* next);
asm(".pushsection .text\n"
    "switch_stacks:\n"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n"
    ".popsection");

/// swapcontext would make a system call at every switch.
struct Fibre {
  void* top = nullptr;

  /// `entry` never returns.
  void prepare(char* stack, size_t bytes, void (*entry)()) {
    constexpr int kSavedRegisters = 6;
    void** slot = reinterpret_cast<void**>(stack + bytes) - 2;
    *slot = reinterpret_cast<void*>(entry);
    top = slot - kSavedRegisters;
  }

  void switch_to(const Fibre& next) { switch_stacks(&top, next.top); }
};

#else

struct Fibre {
  ucontext_t context;

  void prepare(char* stack, size_t bytes, void (*entry)()) {
    getcontext(&context);
    context.uc_stack = {stack, 0, bytes};
    makecontext(&context, entry, 0);
  }

  void switch_to(const Fibre& next) { swapcontext(&context, &next.context); }
};

#endif

}  // namespace standin
