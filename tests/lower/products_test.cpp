// gpu_product: what its kernels are made of, what it refuses, and seeded random products and
// convolutions against the reference. BROMIDE_PRODUCT_CASES=FIRST,COUNT runs other seeds.
#include <bromide/buffer.h>
#include <bromide/error.h>

#include <cstdio>
#include <cstdlib>
#include <set>

#include "compile/jit.h"
#include "ir/instruction.h"
#include "lower/lowered.h"
#include "random/products.h"
#include "reference/compare.h"
#include "standin/targets.h"
#include "support/hash.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

using ir::Instruction;

std::string product(const std::string& type, const std::string& directives) {
  return concat("input a: ", type, "[k, m]; input b: ", type, "[n, k]; output out[n, m]\n",
                "domain r(0, k); out(i, j) = sum(f32(a(r, j)) * f32(b(i, r)))\nout.", directives);
}

lower::Lowered lowered(const std::string& source, const ir::DeviceProfile& device = kLargeGpu) {
  const auto parsed = text::parse(source);
  return lower_planar(parsed.pipeline, parsed.schedule, device);
}

bool uses(const lower::Lowered& program, Instruction which) {
  bool found = false;
  ir::for_each_node(ir::all_exprs(program.kernels.at(0).body), [&](const ir::Expr& e) {
    found = found || (e.op() == ir::Op::Instruction && ir::instruction_of(e) == which);
  });
  return found;
}

TEST(Products, TakeTheBestCoresThatTheDeviceAndTypesAllow) {
  const std::string groups = "gpu_product(64, 64, 64).product_warps(1, 4, 1).tensor_cores(4)";
  ir::DeviceProfile device = kLargeGpu;
  device.max_shared_bytes = 96 << 10;
  EXPECT_TRUE(uses(lowered(product("f16", groups), device), Instruction::MultiplyInGroup));
  EXPECT_FALSE(uses(lowered(product("f32", groups), device), Instruction::MultiplyInWarp));
  device.compute_capability = 80;
  EXPECT_TRUE(uses(lowered(product("bf16", groups), device), Instruction::MultiplyInWarp));
  device.compute_capability = 75;
  EXPECT_FALSE(uses(lowered(product("f16", groups), device), Instruction::Place));
}

TEST(Products, CopyPaddedImagesAsynchronouslyAndByVectors) {
  const lower::Lowered program = lowered(
      "input a: f32[c, w, h]; input b: f32[32, c, 3, 3]; output out[32, w, h]\n"
      "padded = constant_exterior(a, 0); domain r(0, c, 0, 3, 0, 3)\n"
      "out(m, x, y) = sum(b(m, r.x, r.y, r.z) * padded(r.x, x + r.y - 1, y + r.z - 1))\n"
      "out.gpu_product(32, 64, 8)");
  std::set<int64_t> sizes;
  ir::for_each_node(ir::all_exprs(program.kernels.at(0).body), [&](const ir::Expr& e) {
    if (e.op() == ir::Op::Instruction && ir::instruction_of(e) == Instruction::StartCopy)
      sizes.insert(e[0]->index);
  });
  EXPECT_EQ(sizes, std::set<int64_t>{16});
  EXPECT_EQ(widest_load(program.kernels[0]), 1) << "an operand passes through registers";
}

TEST(Products, RefuseWithCauseAndCure) {
  const std::string start = "input a: f32[n, n]; output out[n, n]; domain r(0, n)\n";
  const std::string tiles = "\nout.gpu_product(32, 32, 8)";
  const std::pair<std::string, std::string> cases[] = {
      {product("f32", "product_stages(3)"), "must come first"},
      {product("f32", "gpu_product(30, 32, 8)"), "its width, 30, must be a multiple of 4"},
      {product("f16", "gpu_product(64, 64, 64).tensor_cores(4)"), "multiple of 4 warps down"},
      {product("f32", "gpu_product(128, 128, 8).product_warps(1, 1, 1)"), "512 results"},
      {product("f32", "gpu_product(128, 128, 32).product_stages(8)"), "fewer product_stages()"},
      {product("f32", "gpu_product(32, 32, 8).unroll(i, 2)"), "cannot be a gpu_product()"},
      {start + "out(i, j) = 0.0; out(i, j) += a(r, j) * a(i, r)" + tiles, "separate()"},
      {start + "out(i, j) = maximum(a(r, j) * a(i, r))" + tiles, "must add a product"},
      {start + "out(i, j) = a(j, i)" + tiles, "one Func with one update"},
  };
  for (const auto& [source, words] : cases) {
    try {
      lowered(source);
      ADD_FAILURE() << "accepted: " << source;
    } catch (const CompileError& error) {
      EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
    }
  }
}

// Small whole numbers, whose sums every order and precision gets exactly.
template <typename Element>
RawBuffer filled(const std::vector<int>& extents, uint64_t seed) {
  Buffer<Element> buffer(extents);
  Element* next = buffer.data();
  const int lowest = std::is_unsigned_v<Element> ? 0 : -3;
  for (size_t i = 0; i < buffer.number_of_elements(); ++i)
    next[i] = Element(static_cast<float>(lowest + static_cast<int>(hash_combine(seed, i) % 7)));
  return buffer;
}

RawBuffer filled(Type type, const std::vector<int>& extents, uint64_t seed) {
  return type == Float(32)    ? filled<float>(extents, seed)
         : type == Float(16)  ? filled<float16_t>(extents, seed)
         : type == BFloat(16) ? filled<bfloat16_t>(extents, seed)
                              : filled<uint8_t>(extents, seed);
}

void check_answer(const RandomProduct& product, const char* target) {
  SCOPED_TRACE(product.source);
  const auto parsed = text::parse(product.source);
  compile::Options options;
  options.precision = product.precision;
  const compile::Jit jit(parsed.pipeline, parsed.schedule, Target(target), options);
  std::vector<RawBuffer> inputs;
  for (const std::vector<int>& extents : product.extents)
    inputs.push_back(filled(parsed.pipeline.inputs[inputs.size()].type, extents, inputs.size()));
  std::vector<CallArgument> arguments(inputs.begin(), inputs.end());
  const std::vector<RawBuffer> outputs = jit.allocate_outputs(arguments);
  arguments.insert(arguments.end(), outputs.begin(), outputs.end());
  ASSERT_NO_THROW(jit.call(arguments));
  for (const reference::Mismatch& mismatch : reference::check(jit.pipeline(), {inputs}, outputs))
    ADD_FAILURE() << mismatch.message();
}

using ProductAnswers = OnEachTarget;
BROMIDE_ON_EACH_TARGET(ProductAnswers);

TEST_P(ProductAnswers, MatchTheReferenceForRandomCases) {
  unsigned first = 0;
  unsigned count = backend() == Backend::Cuda ? 14 : 3;
  if (const char* asked = std::getenv("BROMIDE_PRODUCT_CASES")) {
    ASSERT_EQ(std::sscanf(asked, "%u,%u", &first, &count), 2);  // NOLINT(cert-err34-c)
  }
  const DeviceInfo& device = device_info(backend());
  for (unsigned seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE(concat("seed ", seed));
    check_answer(random_product(seed, device.compute_capability, device.max_shared_bytes),
                 target());
  }
}

TEST_P(ProductAnswers, MatchTheReferenceForUnusualForms) {
  if (backend() != Backend::Cuda) GTEST_SKIP() << "these concern CUDA's copies";
  const std::string tiles = "\nout.gpu_product(32, 16, 8)";
  const std::string inputs = "input a: f32[k, m]; input b: f32[n, k]; output out[n, m]\n";
  for (const std::string& form : {
           "domain r(0, k); out(i, j) = sum(a(clamp(i32(b(0, r)), 0, k - 1), j) * b(i, r))" + tiles,
           "domain r(0, k); out(i, j) = b(i, clamp(i32(sum(a(r, j) * b(i, r))), 0, k - 1))" + tiles,
           "domain r(0, k) where r % 3 != 1 && r <= j; out(i, j) = sum(a(r, j) * b(i, r))" + tiles,
           "domain r(0, k - 99); c(i, j) = sum(a(r, j) * b(i, r)); out(i, j) = {c(i, j), u8(j)}" +
               tiles + ".split(i, io, ii, 7).split(j, jo, ji, 5)",
       }) {
    check_answer({inputs + form, {{37, 21}, {45, 37}}}, target());
  }
  // More steps than stages, so that the signals of bulk copies turn over.
  check_answer({product("f16",
                        "gpu_product(128, 64, 64).product_warps(1, 4, 1).product_stages(3)"
                        ".tensor_cores(4).bulk_copies()"),
                {{451, 70}, {133, 451}}},
               target());
}

}  // namespace
}  // namespace bromide::testing
