#include "runtime/fixtures.h"

#include <bromide/target.h>

#include <numeric>

#include "runtime/jit.h"
#include "support/process.h"
#include "toolchain/toolchain.h"

namespace bromide::fixtures {
namespace {

using namespace rt;

constexpr const char* kCpuSource = R"(
#define ARG(type, i) (*(type*)args[i])
typedef long long i64;
void combine(void* const* args, i64 begin, i64 end, void* scratch) {
  for (i64 y = begin; y < end; ++y)
    for (int x = 0; x < ARG(int, 4); ++x)
      ARG(int*, 2)[y * ARG(i64, 8) + x] =
          ARG(int*, 0)[y * ARG(i64, 6) + x] + ARG(int*, 1)[y * ARG(i64, 7) + x] + ARG(int, 3);
}
void reverse(void* const* args, i64 begin, i64 end, void* scratch) {
  const int w = ARG(int, 1);
  for (i64 y = begin; y < end; ++y) {
    for (int x = 0; x < w; ++x) ((int*)scratch)[x] = ARG(int*, 0)[y * w + x];
    for (int x = 0; x < w; ++x) ARG(int*, 0)[y * w + x] = ((int*)scratch)[w - 1 - x];
  }
}
)";

// The device kernels load `a` in aligned groups of four, as compiled kernels may.
constexpr const char* kCudaSource = R"(
typedef long long i64;
struct __attribute__((aligned(16))) Group { int lane[4]; };
extern "C" __global__ void combine(const int* a, const int* b, int* out, int k, int w, int h,
                                   i64 sa, i64 sb, i64 so) {
  const i64 y = blockIdx.x;
  for (int x = 4 * threadIdx.x; x < w; x += 16) {
    const Group group = *(const Group*)(a + y * sa + x);
    for (int i = 0; i < 4 && x + i < w; ++i)
      out[y * so + x + i] = group.lane[i] + b[y * sb + x + i] + k;
  }
}
extern __shared__ __attribute__((aligned(16))) unsigned char shared_memory[];
extern "C" __global__ void reverse(int* data, int w) {
  int* row = (int*)shared_memory;
  for (int x = threadIdx.x; x < w; x += 4) row[x] = data[blockIdx.x * w + x];
  __syncthreads();
  for (int x = threadIdx.x; x < w; x += 4) data[blockIdx.x * w + x] = row[w - 1 - x];
}
)";

constexpr const char* kOpenClSource = R"(
#define AT(name) ((__global int*)(name + name##_offset))
#define BUFFER(name) __global char* name, long name##_offset
__kernel void combine(BUFFER(a), BUFFER(b), BUFFER(out), int k, int w, int h, long sa, long sb,
                      long so) {
  const long y = get_group_id(0);
  for (int x = 4 * get_local_id(0); x < w; x += 16) {
    int group[4];
    vstore4(*(__global int4*)(AT(a) + y * sa + x), 0, group);
    for (int i = 0; i < 4 && x + i < w; ++i)
      AT(out)[y * so + x + i] = group[i] + AT(b)[y * sb + x + i] + k;
  }
}
__kernel void reverse(BUFFER(data), int w, __local int* row) {
  for (int x = get_local_id(0); x < w; x += 4) row[x] = AT(data)[get_group_id(0) * w + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int x = get_local_id(0); x < w; x += 4) AT(data)[get_group_id(0) * w + x] = row[w - 1 - x];
}
)";

Unit build_cpu_unit() {
  const std::string isa = device_info(Backend::Cpu).identity, source = kCpuSource;
  const std::string binary =
      toolchain::c_compiler(get_host_target())->compile({source, isa}).binary;
  return {
      Backend::Cpu, false, {{Code::Kind::Binary, isa, binary}, {Code::Kind::Source, "", source}}};
}

Unit build_cuda_unit() {
  const std::string command = environment("BROMIDE_CUDA_COMPILER"), source = kCudaSource;
  const auto compiler =
      command.empty() ? toolchain::nvrtc() : toolchain::external_compiler(command, ".cu");
  const std::string architecture = device_info(Backend::Cuda).identity;
  const toolchain::Output output = compiler->compile({source, architecture});
  return {Backend::Cuda,
          false,
          {{Code::Kind::Binary, architecture, output.binary},
           {Code::Kind::Ptx, "compute" + architecture.substr(2), output.ptx},
           {Code::Kind::Source, "", source}}};
}

}  // namespace

const Unit& unit_for(Backend backend) {
  if (backend == Backend::Cpu) {
    static const Unit unit = build_cpu_unit();
    return unit;
  }
  if (backend == Backend::Cuda) {
    static const Unit unit = build_cuda_unit();
    return unit;
  }
  static const Unit unit{Backend::OpenCL, false, {{Code::Kind::Source, "", kOpenClSource}}};
  return unit;
}

PlanBuilder::PlanBuilder(Backend backend, int rank) : backend_(backend), rank_(rank) {
  const Layout rows = rank == 0 ? Layout{{}, 0, 16} : Layout{{0, 1}, 1, 16};
  plan.layouts = {rows, {}, rows};
  const bool gpu = backend != Backend::Cpu;
  plan.kernels = {
      {"combine", "on the device", gpu ? Place::Device : Place::Host, kThreads, false, 0},
      {"combine", "on the host", Place::Host, 1, false, gpu ? 1 : 0}};
  const auto extent = [&](int argument, int d) {
    return rank == 0 ? literal(1)
                     : emit({Opcode::Extent, Int(32), Int(32), 0, d, kNoSlot, kNoSlot, argument});
  };
  k = emit({Opcode::Scalar, Int(32), Int(32), 0, kNoSlot, kNoSlot, kNoSlot, 1});
  width = extent(2, 0);
  height = extent(2, 1);
  const Slot given = extent(0, 0);
  add(Step::Kind::Check, compute(Opcode::LessOrEqual, width, given),
      {"'in' needs a width of ", ", but has ", ""}, {width, given});
}

void PlanBuilder::cut_rows() {
  plan.cuts = {-1, -1, 1};
  const auto of_output = [&](Opcode opcode) {
    return emit({opcode, Int(32), Int(32), 0, 1, kNoSlot, kNoSlot, 2});
  };
  const Slot first = compute(Opcode::Mul, of_output(Opcode::StripIndex), literal(kStripGranule));
  height = of_output(Opcode::StripExtent);
  for (const int argument : {0, 2}) {
    add(Step::Kind::Window, kNoSlot, {}, {literal(0), width, first, height});
    plan.steps.back().index = argument;
  }
}

Slot PlanBuilder::emit(Instruction instruction) {
  instruction.result = plan.slots++;
  plan.steps.emplace_back().code = {instruction};
  return instruction.result;
}

Slot PlanBuilder::literal(int64_t value) {
  return emit({Opcode::Literal, Int(64), Int(64), 0, kNoSlot, kNoSlot, kNoSlot, value});
}

Slot PlanBuilder::compute(Opcode opcode, Slot a, Slot b) {
  const bool compares = opcode >= Opcode::Equal && opcode <= Opcode::LessOrEqual;
  return emit({opcode, compares ? Bool() : Int(64), Int(64), 0, a, b});
}

void PlanBuilder::add(Step::Kind kind, Slot value, std::vector<std::string> message,
                      std::vector<Slot> details) {
  Step& step = plan.steps.emplace_back();
  step.kind = kind;
  step.value = value;
  step.message = std::move(message);
  step.real_details.resize(details.size());
  step.details = std::move(details);
}

BufferRef PlanBuilder::temporary() {
  const BufferRef buffer{BufferRef::Kind::Temporary, plan.temporaries++};
  const Slot elements = compute(Opcode::Mul, stride_of(buffer, Place::Host), height);
  add(Step::Kind::Allocate, compute(Opcode::Mul, elements, literal(4)), {"scratch"});
  plan.steps.back().index = buffer.index;
  return buffer;
}

Slot PlanBuilder::stride_of(BufferRef buffer, Place place) {
  if (buffer.kind == BufferRef::Kind::Temporary) {
    return compute(Opcode::BitAnd, compute(Opcode::Add, width, literal(3)), literal(~3));
  }
  if (buffer.kind == BufferRef::Kind::Constant || rank_ == 0) return literal(0);
  const Opcode opcode = place == Place::Host ? Opcode::HostStride : Opcode::DeviceStride;
  return emit({opcode, Int(64), Int(64), 0, 1, kNoSlot, kNoSlot, buffer.index});
}

void PlanBuilder::combine(BufferRef a, BufferRef b, BufferRef out, bool on_host) {
  using Kind = KernelArg::Kind;
  Step step;
  step.kind = Step::Kind::Launch;
  step.index = on_host ? 1 : 0;
  step.grid[0] = height;
  const auto is_out = [out](BufferRef ref) {
    return ref.kind == out.kind && ref.index == out.index;
  };
  step.args = {{Kind::Read, a},
               {Kind::Read, b},
               {is_out(a) || is_out(b) ? Kind::Update : Kind::Write, out},
               {Kind::I32, {}, k},
               {Kind::I32, {}, width},
               {Kind::I32, {}, height}};
  for (const BufferRef buffer : {a, b, out}) {
    step.args.push_back({Kind::I64, {}, stride_of(buffer, plan.kernels[step.index].place)});
  }
  plan.steps.push_back(step);
}

void PlanBuilder::loop(size_t first_step, Slot count) {
  Step step;
  step.kind = Step::Kind::Loop;
  step.index = plan.slots++;
  step.value = count;
  step.body.assign(plan.steps.begin() + static_cast<ptrdiff_t>(first_step), plan.steps.end());
  plan.steps.resize(first_step);
  plan.steps.push_back(step);
}

Bundle PlanBuilder::bundle() const {
  Bundle bundle;
  bundle.name = "fixture";
  const std::vector<int> estimates = rank_ == 0 ? std::vector<int>() : std::vector<int>{8, 4};
  bundle.arguments = {{"in", ArgumentInfo::Kind::Input, Int(32), rank_, {}, estimates},
                      {"k", ArgumentInfo::Kind::Scalar, Int(32), 0, 1},
                      {"out", ArgumentInfo::Kind::Output, Int(32), rank_, {}, estimates}};
  bundle.output_shapes.arguments = {{}, {}, std::vector<OutputShapes::Dim>(rank_)};
  int32_t row[64];
  std::iota(row, row + 64, 0);
  bundle.constants = {{"ramp", std::string(reinterpret_cast<const char*>(row), sizeof row)}};
  BundleTarget target{backend_name(backend_), backend_, {unit_for(backend_)}, {plan}};
  if (backend_ != Backend::Cpu) target.units.push_back(unit_for(Backend::Cpu));
  bundle.targets = {target};
  return bundle;
}

Program PlanBuilder::program(const ProgramOptions& options) const {
  return make_program(std::make_shared<Bundle>(bundle()), options);
}

PlanBuilder doubler(Backend backend) {
  PlanBuilder builder(backend);
  builder.combine(builder.kIn, builder.kIn, builder.kOut);
  return builder;
}

PlanBuilder diamond(Backend backend) {
  PlanBuilder builder(backend);
  const BufferRef left = builder.temporary(), right = builder.temporary();
  builder.combine(builder.kIn, builder.kIn, left);
  builder.combine(builder.kIn, builder.kIn, right);
  builder.combine(left, right, builder.kOut);
  return builder;
}

Buffer<int> ramp(int width, int height) {
  return Buffer<int>(width, height).fill([](int x, int y) { return x + 100 * y; });
}

bool holds_ramp(const Buffer<int>& buffer, int scale, int offset) {
  bool all = true;
  buffer.for_each_element([&](int x, int y) {
    all = all && buffer(x, y) == scale * (x - buffer.left() + 100 * (y - buffer.top())) + offset;
  });
  return all;
}

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace bromide::fixtures
