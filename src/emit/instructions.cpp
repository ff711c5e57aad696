#include "emit/instructions.h"

#include <algorithm>

#include "emit/dialect.h"
#include "ir/instruction.h"
#include "support/text.h"

namespace bromide::emit {
namespace {

using ir::Instruction;

constexpr std::string_view kCopies = R"(#ifdef __CUDA_ARCH__
template <int size>
HELPER void start_copy(const void* to, const void* from, i32 bytes) {
  const u32 shared = (u32)__cvta_generic_to_shared(to);
  if (size == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
                 :: "r"(shared), "l"(from), "r"(bytes));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
                 :: "r"(shared), "l"(from), "n"(size), "r"(bytes));
  }
}
HELPER void commit_copies() { asm volatile("cp.async.commit_group;"); }
template <int batches>
HELPER void await_copies() { asm volatile("cp.async.wait_group %0;" :: "n"(batches) : "memory"); }
#endif
)";

constexpr std::string_view kLoadMatrices = R"(#ifdef __CUDA_ARCH__
#define LOAD_MATRICES(form) \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(r.s0), "=r"(r.s1), "=r"(r.s2), "=r"(r.s3) \
               : "r"((u32)__cvta_generic_to_shared(row)) : "memory")
#else
#define LOAD_MATRICES(form) emulate_load_matrices(&r.s0, row, transposes)
#endif
template <int transposes>
HELPER u32x4 load_matrices(const void* row) {
  u32x4 r;
  if (transposes) LOAD_MATRICES(".trans"); else LOAD_MATRICES("");
  return r;
}
)";

// The cores cut the low bits off. Adding 0.35 to 0.7 of the last kept bit first takes the bias out
// of that, in one instruction where exact rounding takes four.
constexpr std::string_view kRoundToTf32 =
    R"(HELPER u32 round_to_tf32(u32 a) { return __float_as_uint(__uint_as_float(a) * 1.00034f); }
)";

// $a is the shape, and $b converts an operand.
constexpr std::string_view kMultiplyInWarp =
    R"(HELPER f32x4 multiply_in_warp_$T(u32x4 a, u32 b0, u32 b1, f32x4 c) {
  a = {$b(a.s0), $b(a.s1), $b(a.s2), $b(a.s3)};
#ifdef __CUDA_ARCH__
  asm volatile("mma.sync.aligned.$a.row.col.f32.$T.$T.f32 "
               "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
               : "+f"(c.s0), "+f"(c.s1), "+f"(c.s2), "+f"(c.s3)
               : "r"(a.s0), "r"(a.s1), "r"(a.s2), "r"(a.s3), "r"($b(b0)), "r"($b(b1)));
#else
  emulate_multiply_$T(&a.s0, $b(b0), $b(b1), &c.s0);
#endif
  return c;
}
)";

// Only sm_90a has groups. Later GPUs run the same kernel a warp at a time.
constexpr std::string_view kGroups = R"(#ifdef __CUDA_ARCH_FEAT_SM90_ALL
HELPER void publish_shared() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
HELPER void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
HELPER void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int batches>
HELPER void await_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(batches) : "memory");
}
HELPER u64 describe_operand(const u16* corner, i32 panel) {
  const u32 start = ((u32)__cvta_generic_to_shared(corner) & 0x3FFFF) >> 4;
  return (u64)(1u << 30 | 1024 >> 4) << 32 | (u32)(panel >> 3) << 16 | start;
}
#elif defined(__CUDA_ARCH__)
HELPER void publish_shared() {}
HELPER void begin_products() {}
HELPER void commit_products() {}
template <int batches>
HELPER void await_products() {}
#endif
template <int count>
HELPER void release_sums(f32* sums) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#pragma unroll
  for (i32 i = 0; i < count; ++i) asm volatile("" : "+f"(sums[i]) :: "memory");
#endif
}
template <int runs_across>
HELPER u32x4 load_from_panels(const u16* corner, i32 panel, i32 side, i32 term) {
  const i32 row = threadIdx.x & 7;
  const u64 at = (u64)(runs_across ? corner + side / 64 * panel + (term + row) * 64 + side % 64
                                   : corner + (side + row) * 64 + term);
  return load_matrices<runs_across>((const void*)(at ^ (at >> 3 & 0x70)));
}
)";

// $a is the number of columns, $b the instruction's operands, and $c its outputs.
constexpr std::string_view kMultiplyInGroup = R"(template <int a_across, int b_across>
HELPER void multiply_in_group_$T_$a(f32* d, const u16* a, const u16* b, i32 panel) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  asm volatile("wgmma.mma_async.sync.aligned.m64n$ak16.f32.$T.$T "
               "$b;"
               : $c
               : "l"(describe_operand(a, panel)), "l"(describe_operand(b, panel)),
                 "n"(a_across), "n"(b_across));
#else
  const i32 low = threadIdx.x & 8, high = (threadIdx.x & 16) / 2;
  const u32x4 rows = load_from_panels<a_across>(a, panel, (threadIdx.x & 96) / 2 + low, high);
#pragma unroll
  for (i32 i = 0; i < $a / 2; i += 8) {
    const u32x4 columns = load_from_panels<b_across>(b, panel, 2 * i + high, low);
    const f32x4 left = multiply_in_warp_$T(rows, columns.s0, columns.s1,
                                           {d[i], d[i + 1], d[i + 2], d[i + 3]});
    const f32x4 right = multiply_in_warp_$T(rows, columns.s2, columns.s3,
                                            {d[i + 4], d[i + 5], d[i + 6], d[i + 7]});
    d[i] = left.s0, d[i + 1] = left.s1, d[i + 2] = left.s2, d[i + 3] = left.s3;
    d[i + 4] = right.s0, d[i + 5] = right.s1, d[i + 6] = right.s2, d[i + 7] = right.s3;
  }
#endif
}
)";

// Elsewhere a map is a plain record, and the block's threads do the copying. Compilers before 12.5
// take a map's strides in other units.
constexpr std::string_view kBoxes = R"(#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && \
    __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1205
#define SET_FIELD(field, bits, ...) \
  asm volatile("tensormap.replace.tile." field ".shared::cta.b1024." bits " [%0], " __VA_ARGS__)
HELPER void describe_tensor(u32* map, u32* scratch, const u16* corner, i32 rows, i32 x, i32 y, i32 z,
                            i32 y_stride, i32 z_stride) {
  const u32 at = (u32)__cvta_generic_to_shared(scratch);
  scratch[threadIdx.x] = 0;
  __syncwarp();
  if (threadIdx.x == 0) {
    SET_FIELD("global_address", "b64", "%1;" :: "r"(at), "l"(corner) : "memory");
    SET_FIELD("rank", "b32", "2;" :: "r"(at) : "memory");
    SET_FIELD("box_dim", "b32", "0, 64;" :: "r"(at) : "memory");
    SET_FIELD("box_dim", "b32", "1, %1;" :: "r"(at), "r"(rows) : "memory");
    SET_FIELD("box_dim", "b32", "2, 1;" :: "r"(at) : "memory");
    SET_FIELD("global_dim", "b32", "0, %1;" :: "r"(at), "r"(x) : "memory");
    SET_FIELD("global_dim", "b32", "1, %1;" :: "r"(at), "r"(y) : "memory");
    SET_FIELD("global_dim", "b32", "2, %1;" :: "r"(at), "r"(z) : "memory");
    SET_FIELD("global_stride", "b64", "0, %1;" :: "r"(at), "l"(2ll * y_stride) : "memory");
    SET_FIELD("global_stride", "b64", "1, %1;" :: "r"(at), "l"(2ll * z_stride) : "memory");
    SET_FIELD("element_stride", "b32", "0, 1;" :: "r"(at) : "memory");
    SET_FIELD("element_stride", "b32", "1, 1;" :: "r"(at) : "memory");
    SET_FIELD("element_stride", "b32", "2, 1;" :: "r"(at) : "memory");
    SET_FIELD("elemtype", "b32", "1;" :: "r"(at) : "memory");
    SET_FIELD("interleave_layout", "b32", "0;" :: "r"(at) : "memory");
    SET_FIELD("swizzle_mode", "b32", "3;" :: "r"(at) : "memory");
    SET_FIELD("fill_mode", "b32", "0;" :: "r"(at) : "memory");
  }
  __syncwarp();
  asm volatile("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu"
               ".sync.aligned [%0], [%1], 128;" :: "l"(map), "r"(at) : "memory");
  __syncwarp();
}
HELPER void prepare_signals(u64* signals, i32 count, const u32* map) {
  if (threadIdx.x != 0) return;
  for (i32 i = 0; i < count; ++i) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;"
                 :: "r"((u32)__cvta_generic_to_shared(signals + i)) : "memory");
  }
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" :: "l"(map) : "memory");
}
template <int panels, int rows>
HELPER void start_boxes(u16* to, u64* signal, const u32* map, const u16*, i32 x, i32 y, i32 z) {
  if (threadIdx.x != 0) return;
  const u32 counter = (u32)__cvta_generic_to_shared(signal);
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;"
               :: "r"(counter), "n"(panels * rows * 128) : "memory");
#pragma unroll
  for (i32 i = 0; i < panels; ++i) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {%2, %3, %4}], [%5];"
                 :: "r"((u32)__cvta_generic_to_shared(to + i * rows * 64)), "l"(map),
                    "r"(x + 64 * i), "r"(y), "r"(z), "r"(counter) : "memory");
  }
}
HELPER void await_boxes(u64* signal, i32 parity) {
  asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;"
               " @!done bra again; }"
               :: "r"((u32)__cvta_generic_to_shared(signal)), "r"(parity) : "memory");
}
#else
#ifdef __CUDA_ARCH__
#define emulate_reset(signal)
#define emulate_signal(signal)
#define emulate_wait(signal, parity)
#endif
HELPER void describe_tensor(u32* map, u32*, const u16*, i32, i32 x, i32 y, i32, i32 y_stride,
                            i32 z_stride) {
  map[0] = x, map[1] = y, map[2] = y_stride, map[3] = z_stride;
}
HELPER void prepare_signals(u64* signals, i32 count, const u32*) {
  for (i32 i = 0; i < count; ++i) emulate_reset(signals + i);
}
template <int panels, int rows>
HELPER void start_boxes(u16* to, u64* signal, const u32* map, const u16* corner, i32 x, i32 y,
                        i32 z) {
  for (i32 i = threadIdx.x; i < panels * rows * 8; i += blockDim.x) {
    const i32 column = x + i / (8 * rows) * 64 + i % 8 * 8, row = y + i / 8 % rows;
    const i32 count = row < (i32)map[1] ? max(min((i32)map[0] - column, 8), 0) : 0;
    start_copy<16>(to + (i ^ (i >> 3 & 7)) * 8, corner + column + row * map[2] + z * map[3],
                   2 * count);
  }
  emulate_signal(signal);
}
HELPER void await_boxes(u64* signal, i32 parity) {
  commit_copies();
  await_copies<0>();
  publish_shared();
  emulate_wait(signal, parity);
}
#endif
)";

std::string multiply_in_warp(const std::string& type) {
  const bool is_wide = type == "tf32";
  return expand(kMultiplyInWarp, is_wide ? "m16n8k8" : "m16n8k16", is_wide ? "round_to_tf32" : "",
                "", type);
}

std::string multiply_in_group(const std::string& type, int64_t columns) {
  const int64_t sums = columns / 2;
  const std::string indent(15, ' ');
  std::string operands = "{";
  std::string outputs;
  for (int64_t i = 0; i < sums; ++i) {
    const bool is_last = i + 1 == sums;
    operands += concat('%', i, is_last ? "}, " : ", ");
    if (i % 8 == 7) operands += concat("\"\n", indent, '"');
    outputs += concat("\"+f\"(d[", i, "])", is_last ? "" : i % 4 == 3 ? ",\n  " + indent : ", ");
  }
  operands += concat('%', sums, ", %", sums + 1, ", 1, 1, 1, %", sums + 2, ", %", sums + 3);
  return expand(kMultiplyInGroup, concat(columns), operands, outputs, type);
}

std::vector<std::string> definitions_for(const ir::Expr& e) {
  const Instruction which = ir::instruction_of(e);
  if (which == Instruction::Dot) return {};
  if (which <= Instruction::AwaitCopies) return {std::string(kCopies)};
  std::vector<std::string> texts{std::string(kLoadMatrices)};
  if (e->name == "tf32") texts.emplace_back(kRoundToTf32);
  if (!e->name.empty()) texts.push_back(multiply_in_warp(e->name));
  if (which >= Instruction::PublishShared) texts.emplace_back(kGroups);
  if (which >= Instruction::DescribeTensor)
    texts.insert(texts.end(), {std::string(kCopies), std::string(kBoxes)});
  if (which == Instruction::MultiplyInGroup)
    texts.push_back(multiply_in_group(e->name, e[0]->index));
  return texts;
}

// The leading operands that are template arguments.
size_t constants_of(Instruction which) {
  switch (which) {
    case Instruction::MultiplyInGroup:
    case Instruction::StartBoxes: return 2;
    case Instruction::StartCopy:
    case Instruction::AwaitCopies:
    case Instruction::LoadMatrices:
    case Instruction::AwaitProducts:
    case Instruction::ReleaseSums: return 1;
    default: return 0;
  }
}

}  // namespace

std::string instruction_call(const ir::Expr& e, std::span<const std::string> args,
                             std::vector<std::string>& helpers) {
  for (const std::string& definition : definitions_for(e)) {
    if (std::find(helpers.begin(), helpers.end(), definition) == helpers.end())
      helpers.push_back(definition);
  }
  const Instruction which = ir::instruction_of(e);
  std::string name = concat(name_of(which), e->name.empty() ? "" : "_", e->name);
  if (which == Instruction::MultiplyInGroup) {
    name += concat('_', args[0]);
    args = args.subspan(1);
  }
  const size_t constants = constants_of(which);
  if (constants > 0) name += concat('<', join(args.first(constants), ", "), '>');
  return concat(name, '(', join(args.subspan(constants), ", "), ')');
}

}  // namespace bromide::emit
