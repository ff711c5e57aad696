#include "runtime/bundle_file.h"

#include <bromide/error.h>
#include <gtest/gtest.h>

#include <random>

#include "support/hash.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace bromide::rt {
namespace {

/// Sets every field of the format to something other than its default.
Bundle example() {
  Bundle bundle{.name = "na\"me\n", .pipeline_digest = "0123"};
  bundle.arguments = {{"in", ArgumentInfo::Kind::Input, UInt(8), 2, {}, {640, 480}},
                      {"gain", ArgumentInfo::Kind::Scalar, Int(64), 0, -7},
                      {"out", ArgumentInfo::Kind::Output, Float(32), 1}};
  const Instruction extent{.opcode = Opcode::Extent, .type = Int(32), .result = 0, .a = 1};
  const Instruction select{Opcode::Select, Int(64), UInt(8), 1, 0, 2, 3, int64_t{1} << 40};
  bundle.output_shapes = {1, {extent}, {{}, {}, {{kNoSlot, 0}}}};
  bundle.constants = {{"table", std::string("\1\0\2", 3)}};

  Step launch{.kind = Step::Kind::Launch, .grid = {0, 1, 2}, .shared_bytes = 3};
  launch.args = {{KernelArg::Kind::Read, {BufferRef::Kind::Constant, 0}},
                 {KernelArg::Kind::Write, {BufferRef::Kind::Argument, 2}},
                 {KernelArg::Kind::F32, {}, 1}};
  Plan plan{.layouts = {{{1, 0}, 2, 16}, {}, {}}, .slots = 4, .temporaries = 1};
  plan.kernels = {{"k0", "f, g", Place::Device, 128, true, 1}};
  plan.steps = {{.code = {extent, select}},
                {Step::Kind::Check, 0, 1, {}, {"is ", "!"}, {2}, {true}},
                {.kind = Step::Kind::Allocate, .value = 0, .message = {"f"}},
                {.kind = Step::Kind::Branch, .value = 1, .body = {launch}, .otherwise = {{}}}};
  const Unit cuda{Backend::Cuda,
                  true,
                  {{Code::Kind::Binary, "sm_90", "cubin"}, {Code::Kind::Source, "", "source"}}};
  bundle.targets = {{"host-cuda", Backend::Cuda, {{}, cuda}, {plan}}};
  return bundle;
}

std::string refusal(const std::string& bytes) {
  try {
    decode_bundle(bytes, nullptr, "some.bundle");
    return "";
  } catch (const FileError& error) {
    return error.what();
  }
}

TEST(BundleFile, KeepsEveryField) {
  const std::string bytes = encode_bundle(example());
  const Bundle read = decode_bundle(bytes, nullptr, "example");
  EXPECT_EQ(encode_bundle(read), bytes);
  EXPECT_EQ(read.name, "na\"me\n");
  EXPECT_EQ(read.arguments[1].default_value, -7);
  EXPECT_EQ(read.constants[0].bytes.intact(), std::string_view("\1\0\2", 3));
  const Plan& plan = read.targets[0].plans[0];
  EXPECT_EQ(plan.layouts[0], (Layout{{1, 0}, 2, 16}));
  EXPECT_EQ(plan.steps[0].code[1].literal, int64_t{1} << 40);
  EXPECT_EQ(plan.steps[3].body[0].grid[2], 2);
  const std::string_view cubin = *read.targets[0].units[1].codes[0].bytes.intact();
  EXPECT_STREQ(cubin.data(), "cubin");
  EXPECT_EQ(reinterpret_cast<uintptr_t>(cubin.data()) % 16, 0U);
}

TEST(BundleFile, HasTheSameBytesOnEveryHost) {
  EXPECT_EQ(content_digest(encode_bundle(example())), "e07887c513d8521fc6314e727dad0b34");
}

TEST(BundleFile, RefusesCutForeignAndNewerFilesWithTheReason) {
  std::string bytes = encode_bundle(example());
  for (size_t size = 1; size < bytes.size(); ++size) {
    ASSERT_TRUE(refusal(bytes.substr(0, size)).starts_with("'some.bundle' is cut short")) << size;
  }
  EXPECT_EQ(refusal(""), "'some.bundle' is empty.");
  EXPECT_NE(refusal("\x89PNG").find("not a Bromide bundle"), std::string::npos);
  EXPECT_NE(refusal(bytes + "x").find("damaged"), std::string::npos);
  bytes[8] = 2;
  EXPECT_NE(refusal(bytes).find("newer format version 2"), std::string::npos);
}

TEST(BundleFile, AFlippedBitIsRefusedOrConfinedToOnePiece) {
  const std::string bytes = encode_bundle(example());
  int confined = 0;
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string flipped = bytes;
    flipped[i] = static_cast<char>(flipped[i] ^ (1 << i % 8));
    if (!refusal(flipped).empty()) continue;
    const Bundle read = decode_bundle(flipped, nullptr, "");
    const std::vector<Code>& codes = read.targets[0].units[1].codes;
    const int intact = codes[0].bytes.intact().has_value() + codes[1].bytes.intact().has_value() +
                       read.constants[0].bytes.intact().has_value();
    ASSERT_GE(intact, 2);
    if (intact == 3) {
      ASSERT_EQ(encode_bundle(read), bytes) << "byte " << i << " is not padding";
    }
    confined += 3 - intact;
  }
  EXPECT_EQ(confined, sizeof "cubin" + sizeof "source" + 4);
}

TEST(BundleFile, MutatedMetadataIsRefusedOrBindsSafely) {
  const std::string bytes = encode_bundle(example());
  std::mt19937 random(1);
  for (int round = 0; round < 5000; ++round) {
    std::vector<uint8_t> mutated(bytes.begin(), bytes.end());
    for (int i = 0; i <= round % 3; ++i) {
      uint8_t& byte = mutated[random() % mutated.size()];
      byte = static_cast<uint8_t>(round % 2 == 0 ? random() : random() % 8);
    }
    ASSERT_NO_THROW(LLVMFuzzerTestOneInput(mutated.data(), mutated.size())) << round;
  }
}

TEST(BundleFile, RefusesPlansThatCouldCrashTheExecutor) {
  using Spoil = void (*)(Plan&);
  const std::pair<const char*, Spoil> cases[] = {
      {"slot out of range", [](Plan& p) { p.steps[0].code[1].c = 4; }},
      {"slot out of range", [](Plan& p) { p.steps[0].code[1].c = kNoSlot; }},
      {"slot out of range", [](Plan& p) { p.steps[3].body[0].grid[1] = -2; }},
      {"too many slots", [](Plan& p) { p.slots = 1 << 30; }},
      {"unknown opcode", [](Plan& p) { p.steps[0].code[1].opcode = Opcode{200}; }},
      {"invalid type", [](Plan& p) { p.steps[0].code[1].type = Int(0); }},
      {"dimension out of range", [](Plan& p) { p.steps[0].code[0].a = 2; }},
      {"scalar used as a buffer", [](Plan& p) { p.steps[0].code[0].literal = 1; }},
      {"too many details", [](Plan& p) { p.steps[1].message.clear(); }},
      {"temporary out of range", [](Plan& p) { p.steps[2].index = 1; }},
      {"kernel number", [](Plan& p) { p.steps[3].body[0].index = 1; }},
      {"write to an input", [](Plan& p) { p.steps[3].body[0].args[1].buffer.index = 0; }},
      {"constant out of range", [](Plan& p) { p.steps[3].body[0].args[0].buffer.index = 1; }},
      {"does not order", [](Plan& p) { p.layouts[0].order = {1, 1}; }},
      {"invalid alignment", [](Plan& p) { p.layouts[0].alignment = 0; }},
      {"cannot run", [](Plan& p) { p.kernels[0].unit = 0; }},
      {"damaged",
       [](Plan& p) {
         for (int i = 0; i < 300; ++i) {
           p.steps = {{.kind = Step::Kind::Branch, .value = 0, .body = std::move(p.steps)}};
         }
       }},
  };
  for (const auto& [words, spoil] : cases) {
    Bundle bundle = example();
    spoil(bundle.targets[0].plans[0]);
    const std::string reason = refusal(encode_bundle(bundle));
    EXPECT_NE(reason.find(words), std::string::npos) << words << " is not in: " << reason;
  }
}

}  // namespace
}  // namespace bromide::rt
