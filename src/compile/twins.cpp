#include "compile/twins.h"

#include "analysis/simplify.h"
#include "ir/digest.h"
#include "support/hash.h"
#include "support/large_stack.h"
#include "support/text.h"

namespace bromide::compile {
namespace {

// Equal for twins, and cheap, so that most kernels need no closer look.
uint64_t outline_of(const ir::Kernel& kernel) {
  uint64_t outline = hash_combine(kernel.threads, kernel.params.size());
  ir::for_each_stmt(kernel.body, [&](const ir::Stmt& s) {
    outline = hash_combine(outline, static_cast<uint64_t>(s->kind));
    if (!s->exprs.empty()) outline = hash_combine(outline, ir::as_int(s->exprs[0]).value_or(-1));
  });
  return outline;
}

// Names everything by the order of its declaration, and sorts the sums again.
ir::Kernel canonical(ir::Kernel kernel) {
  std::map<std::string, std::string> names;
  const auto declare = [&](const std::string& name) {
    return names.try_emplace(name, concat('\x01', names.size())).first->second;
  };
  const auto renamed = [&](const std::string& name) {
    const auto known = names.find(name);
    return known == names.end() ? name : known->second;
  };
  for (ir::KernelParam& param : kernel.params) param.name = declare(param.name);
  for (ir::SharedArray& array : kernel.shared) array.name = declare(array.name);
  ir::for_each_stmt(kernel.body, [&](const ir::Stmt& s) {
    if (!s->name.empty()) declare(s->name);
  });

  analysis::Simplifier simplify;
  ir::ExprMap<ir::Expr> memo;
  const auto rename = [&](const ir::Expr& e) {
    if (e->name.empty() || e.op() == ir::Op::Text) return e;
    return ir::make({e->op, e->type, e->args, renamed(e->name), e->index});
  };
  const auto change = [&](const ir::Expr& e) { return simplify(ir::rewrite(e, rename, memo)); };
  for (ir::SharedArray& array : kernel.shared) array.offset_bytes = change(array.offset_bytes);
  kernel.body = ir::rewrite_stmts(kernel.body, [&](const ir::Stmt& s) {
    ir::StmtNode node = *ir::map_own_exprs(s, change);
    node.name = renamed(node.name);
    return ir::make_stmt(std::move(node));
  });
  return kernel;
}

}  // namespace

const emit::KernelSource& Twins::source_of(const ir::Kernel& kernel, bool is_chained) {
  const emit::KernelSource* source = nullptr;
  on_large_stack([&] {
    const uint64_t outline = outline_of(kernel);
    std::string digest;
    for (auto [next, end] = by_outline_.equal_range(outline); next != end; ++next) {
      Entry& other = next->second;
      if (other.is_chained != is_chained) continue;
      if (digest.empty()) digest = ir::digest(canonical(kernel));
      if (other.digest.empty()) other.digest = ir::digest(canonical(other.kernel));
      if (other.digest != digest) continue;
      source = &other.source;
      return;
    }
    Entry entry{kernel, is_chained, emit::emit_kernel(kernel, is_chained), digest};
    source = &by_outline_.emplace(outline, std::move(entry))->second.source;
  });
  return *source;
}

}  // namespace bromide::compile
