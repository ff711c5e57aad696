#include "frontend/dsl/state.h"
#include "frontend/rules/definitions.h"

namespace bromide {

using dsl::unwrap;
using dsl::wrap;
using rules::fail;
using rules::quote;

namespace {

const ir::DomainVar& var_of(const std::shared_ptr<dsl::DomainState>& state, int index,
                            const std::string& name) {
  if (!state) fail("the RVar ", quote(name), " belongs to no RDom, so it can only name a loop.");
  const std::vector<ir::DomainVar>& vars = state->domain.vars;
  if (index < 0 || static_cast<size_t>(index) >= vars.size()) {
    fail(quote(name), " is used, but its RDom has only ", rules::count_of(vars.size(), "dimension"),
         ".");
  }
  return vars[index];
}

std::vector<Expr> flattened(const Region& region) {
  std::vector<Expr> bounds;
  for (const Range& range : region) bounds.insert(bounds.end(), {range.min, range.extent});
  return bounds;
}

}  // namespace

Var::Var() : name_(dsl::made_up_name('v')) {}

Var::operator Expr() const { return wrap(ir::make_var(name_)); }

Var Var::implicit(int index) { return rules::implicit_var_name(index); }

int Var::implicit_index() const {
  const bool implicit = name_.size() > 1 && name_.size() < 4 && name_[0] == '_' &&
                        name_.find_first_not_of("0123456789", 1) == std::string::npos;
  return implicit ? std::stoi(name_.substr(1)) : -1;
}

RVar::RVar() : name_(dsl::made_up_name('v')) {}

RVar::RVar(std::shared_ptr<dsl::DomainState> domain, int index)
    : name_(ir::domain_var_name(domain->key, index)), domain_(std::move(domain)), index_(index) {}

std::string RVar::name() const { return name_; }
Expr RVar::min() const { return wrap(var_of(domain_, index_, name_).min); }
Expr RVar::extent() const { return wrap(var_of(domain_, index_, name_).extent); }

RVar::operator Expr() const {
  return wrap(dsl::with_owner(ir::make_var(var_of(domain_, index_, name_).name), domain_));
}

RDom::RDom(const Region& region, const std::string& name) { initialise(flattened(region), name); }

RDom::RDom(const RawBuffer& buffer) : RDom(ImageParam(buffer)) {}

RDom::RDom(const OutputImageParam& buffer) {
  Region region;
  for (int i = 0; i < buffer.dimensions(); ++i) {
    region.emplace_back(buffer.dim(i).min(), buffer.dim(i).extent());
  }
  initialise(flattened(region), "");
}

void RDom::initialise(const std::vector<Expr>& bounds, const std::string& name) {
  state_ = std::make_shared<dsl::DomainState>(dsl::Entity::Kind::Domain, name.empty() ? "r" : name);
  state_->domain = rules::make_domain(state_->key, unwrap(bounds));
  x = RVar(state_, 0);
  y = RVar(state_, 1);
  z = RVar(state_, 2);
  w = RVar(state_, 3);
}

int RDom::dimensions() const { return state_ ? static_cast<int>(state_->domain.vars.size()) : 0; }

RVar RDom::operator[](int dimension) const {
  if (dimension < 0 || dimension >= dimensions()) {
    fail("an RDom of ", rules::count_of(dimensions(), "dimension"), " has no dimension ", dimension,
         ".");
  }
  return {state_, dimension};
}

RDom::operator RVar() const {
  if (dimensions() != 1) {
    fail("an RDom of ", dimensions(),
         " dimensions is used as one variable. Pick .x, .y or another.");
  }
  return x;
}

RDom::operator Expr() const { return operator RVar(); }

void RDom::where(const Expr& condition) {
  if (!state_) fail("where() needs an RDom with bounds.");
  if (state_->used)
    fail(quote(state_->name), " is in use already. Call where() before its first use.");
  const auto is_own = [&](const ir::Expr& node) {
    return node->owner.get() == static_cast<dsl::Entity*>(state_.get());
  };
  rules::restrict_domain(state_->domain, dsl::without_owners(unwrap(condition), is_own));
}

}  // namespace bromide
