// Marching windows, shared terms, and vectors at the border.
#include <algorithm>

#include "ir/build.h"
#include "ir/instruction.h"
#include "lower/lowered.h"
#include "random/trial.h"
#include "standin/targets.h"
#include "support/text.h"

namespace bromide::testing {
namespace {

using ir::Op;

constexpr const char* kCases[] = {
    "lanes/window",          "tiles/march_resampled", "tiles/march_shared",  "tiles/march_updated",
    "tiles/border_vectors",  "tiles/window_terms",    "tiles/folded_tables", "tiles/copied_rows",
    "tiles/compared_clamps", "tiles/negated_minima",  "tiles/long_tail"};

std::string path_of(const char* name) { return concat("tests/lower/", name, ".pipe"); }

ir::Kernel kernel_of(const char* name, const std::string& without = "") {
  text::Document document = text::load(path_of(name));
  std::erase_if(document.schedule,
                [&](const ir::Directive& directive) { return directive.method == without; });
  return lower_planar(document.pipeline, document.schedule, kLargeGpu).kernels[0];
}

int count_nodes(const ir::Stmt& body, FunctionRef<bool(const ir::Expr&)> matches) {
  int count = 0;
  ir::for_each_node(ir::all_exprs(body), [&](const ir::Expr& e) { count += matches(e) ? 1 : 0; });
  return count;
}

int multiplications(const ir::Kernel& kernel) {
  return count_nodes(kernel.body,
                     [](const ir::Expr& e) { return e.op() == Op::Mul && e.type() == Int(16); });
}

TEST(March, ComputesOnlyTheNewRowsAndKeepsTheRestInRegisters) {
  const ir::Kernel marching = kernel_of("lanes/window");
  // Two rows of the nine that a step reads.
  EXPECT_EQ(9 * multiplications(marching), 2 * multiplications(kernel_of("lanes/window", "march")));
  EXPECT_TRUE(marching.shared.empty());
  EXPECT_FALSE(ir::any_stmt(marching.body, [](const ir::Stmt& s) {
    return s->kind == ir::StmtKind::Allocate && !ir::is_const(s->exprs[0], 1);
  }));
}

TEST(ShareTerms, HalvesTheWorkOfOverlappingWindows) {
  const auto operations = [](const ir::Kernel& kernel) {
    return count_nodes(kernel.body, [](const ir::Expr& e) {
      return e.type() == Int(16) && (e.op() == Op::Add || e.op() == Op::Max);
    });
  };
  EXPECT_LT(2 * operations(kernel_of("tiles/window_terms")),
            operations(kernel_of("tiles/window_terms", "share_terms")));
}

TEST(Tails, HaveOneCopyOfALongStep) {
  int multiplying_stores = 0;
  ir::for_each_stmt(kernel_of("tiles/long_tail").body, [&](const ir::Stmt& s) {
    multiplying_stores += s->kind == ir::StmtKind::Store && multiplications({.body = s}) > 0;
  });
  // Eight rows of four steps in the interior, of one in its tail, and of one at the border.
  EXPECT_EQ(multiplying_stores, 8 * (4 + 1 + 1));
}

TEST(Copies, GoStraightToSharedMemoryAndShareOneWait) {
  std::map<ir::Instruction, int> counts;
  ir::for_each_stmt(kernel_of("tiles/copied_rows").body, [&](const ir::Stmt& s) {
    if (s->kind == ir::StmtKind::Perform) ++counts[ir::instruction_of(s->exprs[0])];
  });
  EXPECT_EQ(counts[ir::Instruction::StartCopy], 2);
  EXPECT_EQ(counts[ir::Instruction::AwaitCopies], 1);
}

TEST(Clamps, KeepTheirLiteralZeroOnlyInAddresses) {
  const auto literal_zeros = [](const char* name) {
    return count_nodes(kernel_of(name).body, [](const ir::Expr& e) {
      return e.op() == Op::Max && ir::is_const(e[1], 0);
    });
  };
  EXPECT_EQ(literal_zeros("tiles/compared_clamps"), 0);
  EXPECT_GT(literal_zeros("tiles/border_vectors"), 0);
}

TEST(Minima, HaveNoPlainNegationAsAnOperand) {
  const ir::Kernel kernel = kernel_of("tiles/negated_minima");
  const auto is_negation = [](ir::Expr e) {
    while (e.op() == Op::Cast) e = e[0];
    return e.op() == Op::Neg || (e.op() == Op::Sub && ir::is_const(e[0], 0)) ||
           (e.op() == Op::Mul && ir::is_const(e[1], -1));
  };
  const auto ranks_one = [&](const ir::Expr& e) {
    return (e.op() == Op::Min || e.op() == Op::Max) && std::ranges::any_of(e->args, is_negation);
  };
  EXPECT_EQ(count_nodes(kernel.body, ranks_one), 0);
  EXPECT_TRUE(ir::any_stmt(kernel.body, [](const ir::Stmt& s) {
    return s->kind == ir::StmtKind::For && s->exprs[0].op() == Op::BitXor;
  }));
}

TEST(Borders, LoadAndStoreWholeVectors) {
  int borders = 0;
  ir::for_each_stmt(kernel_of("tiles/border_vectors").body, [&](const ir::Stmt& s) {
    if (s->kind != ir::StmtKind::If || s->body.size() < 2) return;
    ++borders;
    EXPECT_GT(
        count_nodes(s->body[1],
                    [](const ir::Expr& e) { return e.op() == Op::Load && e.type().lanes() == 4; }),
        0);
    EXPECT_GT(count_nodes(s->body[1], [](const ir::Expr& e) { return e.op() == Op::Pack; }), 0);
  });
  EXPECT_EQ(borders, 1);
}

using TileAnswers = OnEachTarget;
INSTANTIATE_TEST_SUITE_P(, TileAnswers, ::testing::Values("cpu", "opencl", "standin", "cuda"),
                         [](const auto& test) { return test.param; });

TEST_P(TileAnswers, MatchTheReference) {
  for (const char* name : kCases)
    EXPECT_EQ(run_trial({.target = Target(target()), .pipe = path_of(name)}, 1).failure, "")
        << name;
}

}  // namespace
}  // namespace bromide::testing
