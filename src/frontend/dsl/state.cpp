#include "frontend/dsl/state.h"

#include <atomic>

#include "ir/visit.h"

namespace bromide::dsl {
namespace {

std::atomic<uint64_t> next_id{0};
std::atomic<uint64_t> changes{0};

void transform(std::vector<ir::DirectiveArg>& args, ExprChange change) {
  for (ir::DirectiveArg& arg : args) {
    arg.value = change(arg.value);
    transform(arg.items, change);
  }
}

void transform(std::initializer_list<ir::Expr*> fields, ExprChange change) {
  for (ir::Expr* field : fields) *field = change(*field);
}

}  // namespace

Entity::Entity(Kind entity_kind, const std::string& entity_name)
    : kind(entity_kind), id(++next_id), name(entity_name), key(concat(name, rules::kTagMark, id)) {}

std::string made_up_name(char letter) { return concat(letter, "$$", ++next_id); }

bool is_made_up(std::string_view name) {
  return name.size() > 3 && name.substr(1, 2) == "$$" &&
         name.find_first_not_of("0123456789", 3) == std::string_view::npos;
}

uint64_t revision() { return changes; }
uint64_t note_change() { return ++changes; }

ir::Expr with_owner(const ir::Expr& node, const std::shared_ptr<Entity>& owner) {
  return ir::make({node->op, node->type, node->args, node->name, node->index, owner});
}

ir::Expr without_owners(const ir::Expr& e, FunctionRef<bool(const ir::Expr&)> drop) {
  return ir::rewrite(e, [&](const ir::Expr& node) {
    return node->owner && drop(node) ? with_owner(node, nullptr) : node;
  });
}

void transform(ir::Definition& definition, ExprChange change) {
  for (ir::Expr& arg : definition.args) arg = change(arg);
  for (ir::Expr& value : definition.values) value = change(value);
  for (ir::DomainVar& var : definition.domain.vars) transform({&var.min, &var.extent}, change);
  definition.domain.predicate = change(definition.domain.predicate);
}

void transform(ir::Func& func, ExprChange change) {
  for (ir::Definition& stage : func.stages) transform(stage, change);
  for (ir::FuncDim& dim : func.dims) {
    transform({&dim.bound_min, &dim.bound_extent, &dim.estimated_min, &dim.estimated_extent},
              change);
  }
}

void transform(ir::Directive& directive, ExprChange change) {
  for (ir::Expr& condition : directive.conditions) condition = change(condition);
  transform(directive.args, change);
}

void transform(std::vector<ir::BufferDim>& dims, ExprChange change) {
  for (ir::BufferDim& dim : dims) {
    transform({&dim.min, &dim.extent, &dim.stride, &dim.estimated_min, &dim.estimated_extent},
              change);
  }
}

std::vector<ir::Expr> unwrap(const std::vector<Expr>& exprs) {
  std::vector<ir::Expr> nodes;
  for (const Expr& e : exprs) nodes.push_back(unwrap(e));
  return nodes;
}

std::vector<Expr> wrap(const std::vector<ir::Expr>& exprs) {
  std::vector<Expr> handles;
  for (const ir::Expr& e : exprs) handles.push_back(wrap(e));
  return handles;
}

}  // namespace bromide::dsl
