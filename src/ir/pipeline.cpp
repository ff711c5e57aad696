#include "ir/pipeline.h"

#include "support/text.h"

namespace bromide::ir {
namespace {

template <typename T>
const T* find_named(const std::vector<T>& items, std::string T::* name, std::string_view wanted) {
  for (const T& item : items) {
    if (item.*name == wanted) return &item;
  }
  return nullptr;
}

}  // namespace

bool Constant::operator==(const Constant& other) const {
  return name == other.name && type == other.type && mins == other.mins &&
         extents == other.extents && *bytes == *other.bytes;
}

std::string domain_var_name(const std::string& domain, int dimension) {
  return dimension < 4 ? concat(domain, '.', "xyzw"[dimension]) : concat(domain, '.', dimension);
}

bool Func::is_pure_dim(int stage, int dimension) const {
  const Expr& arg = stages[stage].args[dimension];
  return arg.op() == Op::Var && arg->name == dims[dimension].var;
}

const Input* Pipeline::find_input(std::string_view wanted) const {
  return find_named(inputs, &Input::name, wanted);
}
const Constant* Pipeline::find_constant(std::string_view wanted) const {
  return find_named(constants, &Constant::name, wanted);
}
const Param* Pipeline::find_param(std::string_view wanted) const {
  return find_named(params, &Param::name, wanted);
}
const Func* Pipeline::find_func(std::string_view wanted) const {
  return find_named(funcs, &Func::name, wanted);
}
const Output* Pipeline::find_output(std::string_view wanted) const {
  return find_named(outputs, &Output::func, wanted);
}

std::string output_buffer_name(const Func& func, int element) {
  return func.tuple_size() == 1 ? func.name : concat(func.name, '.', element);
}

std::vector<Expr> expressions_of(const Definition& definition) {
  std::vector<Expr> all = definition.args;
  all.insert(all.end(), definition.values.begin(), definition.values.end());
  if (definition.domain.predicate) all.push_back(definition.domain.predicate);
  return all;
}

}  // namespace bromide::ir
