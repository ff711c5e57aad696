#include "frontend/onnx/builder.h"

#include <algorithm>
#include <cctype>

#include "analysis/calls.h"
#include "analysis/fold.h"
#include "frontend/rules/boundaries.h"
#include "frontend/rules/definitions.h"
#include "frontend/rules/functions.h"
#include "frontend/rules/messages.h"

namespace bromide::network {

using rules::fail;

namespace {

constexpr size_t kLongestName = 48;
constexpr double kMostUnrolledTerms = 16;

// "/layer1/layer1.0/conv1/Conv_output_0" becomes "layer1_layer1_0_conv1_Conv".
std::string plain_name(std::string_view text) {
  if (text.ends_with("_output_0")) text.remove_suffix(9);
  std::string name;
  for (const char letter : text.substr(text.size() - std::min(text.size(), kLongestName))) {
    if (letter > 0 && std::isalnum(letter) != 0) {
      name += letter;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  return name.empty() || std::isdigit(name[0]) != 0 ? "t" + name : name;
}

// An axis of extent 1 would waste the innermost place.
Order with_ones_last(const Order& order, const Shape& shape) {
  Order result;
  for (const bool is_one : {false, true}) {
    for (const int axis : order) {
      if (ir::is_const(shape[axis], 1) == is_one) result.push_back(axis);
    }
  }
  return result;
}

Index vars_in(const Order& order) {
  Index vars;
  for (const int axis : order) vars.push_back(axis_var(axis));
  return vars;
}

bool is_one_load(const Expr& value) {
  const Expr load = as_stored(value);
  return load.op() == Op::Call && std::none_of(load->args.begin(), load->args.end(),
                                               [](const Expr& at) { return at->reads_memory; });
}

Expr start_of(Op combine, Type type) {
  if (combine == Op::Max) return analysis::lowest_of(type);
  if (combine == Op::Min) return analysis::highest_of(type);
  return convert(type, ir::make_i32(combine == Op::Mul ? 1 : 0));
}

}  // namespace

Builder::Builder(const Options& options) : options_(options), folding_left_(options.most_folding) {}

std::string Builder::reserve(const std::string& wanted) {
  std::string name = wanted;
  while ((options_.is_taken && options_.is_taken(name)) || !taken_.insert(name).second)
    name = concat(wanted, '_', ++repeats_[wanted]);
  return name;
}

std::string Builder::fresh_name(const std::string& stem) {
  return reserve(options_.prefix + plain_name(stem));
}

void Builder::set_context(std::string stem, std::string description) {
  stem_ = plain_name(stem);
  description_ = std::move(description);
}

Expr Builder::symbolic_size(const std::string& name) {
  Expr size = ir::make_symbol(Op::Size, Int(32), name);
  simplify_.assume(size, {.lo = 0});
  return size;
}

void Builder::require(const Expr& condition, const std::string& message, const Shape& values) {
  const Expr simple = simplify_(condition);
  if (ir::is_const(simple, 0))
    fail(message, values.empty() ? "" : ": ", values.empty() ? "" : describe(values), ".");
  if (ir::is_const(simple, 1) || !required_.insert(simple).second) return;
  ir::Requirement requirement{simple, {rules::text(concat(description_, ": ", message))}};
  for (const Expr& value : values) {
    requirement.items.push_back(rules::text(&value == values.data() ? "-" : "and"));
    requirement.items.push_back(simplify_(value));
  }
  requirements_.push_back(std::move(requirement));
}

Expr Builder::require_equal(const Expr& a, const Expr& b, const std::string& what) {
  if (a != b) require(ir::eq(a, b), what + " differ", {a, b});
  return a->depth < b->depth || ir::as_int(a) ? a : b;
}

Tensor Builder::source(const std::string& name, Type type, Shape shape, int rank) {
  entities_[name] = {};
  const Order order = plain_order(static_cast<int>(shape.size()));
  const Expr load = ir::make_call(type, name, vars_in({order.begin(), order.begin() + rank}));
  Tensor tensor = formula(type, std::move(shape), order, load);
  tensor.name = name;
  return tensor;
}

Tensor Builder::add_constant(const Data& data, const std::string& name, Order order, Type storage) {
  Tensor tensor{data.type, shape_of(data.dims), order, {}, name, data};
  std::erase_if(order, [&](int axis) { return data.dims[axis] == 1; });
  const std::string own = fresh_name(name);
  entities_[own] = {.known = Known::Constant,
                    .work = static_cast<double>(data.count()),
                    .packing = Packing{own, data, order, storage}};
  tensor.value = convert(arithmetic_type(data.type), ir::make_call(storage, own, vars_in(order)));
  return tensor;
}

Tensor Builder::constant(const Data& data, const std::string& name) {
  const Order order = plain_order(static_cast<int>(data.dims.size()));
  if (data.count() > 1) return add_constant(data, name, order, data.type);
  const Expr value = data.count() == 1 ? data.element(0) : ir::make_i32(0);
  return {data.type, shape_of(data.dims), order, convert(arithmetic_type(data.type), value), name,
          data};
}

Tensor Builder::formula(Type type, Shape shape, Order order, const Expr& value) {
  if (shape.size() > kMaxTensorRank) fail("a tensor has more than ", kMaxTensorRank, " axes.");
  double count = 1;
  for (Expr& extent : shape) {
    extent = simplify_(extent);
    if (ir::as_int(extent).value_or(0) < 0) fail("the shape ", describe(shape), " is impossible.");
    count *= static_cast<double>(std::max<int64_t>(ir::as_int(extent).value_or(1), 1));
  }
  if (count > kMaxElements) fail("the shape ", describe(shape), " has too many elements.");
  const Type arithmetic = arithmetic_type(type);
  const bool is_empty = std::count(shape.begin(), shape.end(), ir::make_i32(0)) > 0;
  order = completed_order(order, static_cast<int>(shape.size()));
  return {type, std::move(shape), std::move(order),
          convert(arithmetic, is_empty ? ir::make_i32(0) : value), stem_};
}

Builder::Entity Builder::summary_of(const std::vector<Expr>& values) const {
  Entity summary{.known = Known::Constant};
  std::set<std::string_view> seen;
  ir::for_each_node(values, [&](const Expr& e) {
    if (e.op() >= Op::Param && e.op() <= Op::BufferStride)
      summary.known = std::max(summary.known, Known::FromSizes);
    const auto read = e.op() == Op::Call ? entities_.find(e->name) : entities_.end();
    if (read == entities_.end() || !seen.insert(read->first).second) return;
    summary.known = std::max(summary.known, read->second.known);
    summary.depth = std::max(summary.depth, read->second.depth);
    summary.work += read->second.work;
    summary.is_product = summary.is_product || read->second.is_product;
  });
  return summary;
}

ir::Func Builder::func_over(const std::string& name, const Order& order, const Expr& value) {
  ir::Func func{.name = name, .stages = {{}}};
  for (const int axis : order) {
    const std::string wanted =
        order.size() == 4 ? concat("ncyx"[axis]) : concat('i', std::ssize(order) - 1 - axis);
    // A Var named like an input would need var() in every printed line.
    const auto [entry, is_new] = var_names_.try_emplace(wanted);
    if (is_new) entry->second = reserve(wanted);
    func.dims.push_back({entry->second});
    func.stages[0].args.push_back(ir::make_var(entry->second));
  }
  func.stages[0].values = {in_terms_of(func, order, value)};
  return func;
}

Expr Builder::in_terms_of(const ir::Func& func, const Order& order, const Expr& value) const {
  ir::Bindings bindings;
  for (size_t d = 0; d < order.size(); ++d)
    bindings[axis_var(order[d])->name] = func.stages[0].args[d];
  return ir::substitute(value, std::move(bindings));
}

Expr Builder::add(ir::Func func, const Order& order, double work, bool is_product) {
  std::vector<Expr> values;
  for (ir::Definition& stage : func.stages) {
    stage.values[0] = ir::rewrite(stage.values[0], [&](const Expr& e) {
      if (e.op() != Op::Call) return e;
      Index index = e->args;
      for (Expr& at : index) at = simplify_(at);
      return ir::with_args(e, std::move(index));
    });
    values.push_back(stage.values[0]);
    for (const ir::DomainVar& var : stage.domain.vars) values.push_back(var.extent);
  }
  Entity entity = summary_of(values);
  entity.depth += is_product ? 1 : 0;
  entity.work += work;
  entity.is_product = is_product;
  const Expr call = ir::make_call(func.type(), func.name, vars_in(order));
  entity.func = std::move(func);
  entities_[call->name] = std::move(entity);
  return call;
}

Tensor Builder::define(const Tensor& tensor, Type storage, const std::string& name) {
  const Order order = with_ones_last(tensor.order, tensor.shape);
  ir::Func func = func_over(fresh_name(name), order, convert(storage, tensor.value));
  const Expr call = add(std::move(func), order, element_count(tensor.shape));
  return {tensor.type, tensor.shape, tensor.order, convert(tensor.value.type(), call), tensor.name};
}

Tensor Builder::reduce(const Reduction& reduction, FunctionRef<Expr(const Index&)> term) {
  const std::string name = fresh_name(concat(stem_, '_', reduction.suffix));
  ir::Domain domain{.name = reserve(name + "_r")};
  Index point;
  for (const Expr& extent : reduction.extents) {
    if (ir::is_const(simplify_(extent), 1)) {
      point.push_back(ir::make_i32(0));
      continue;
    }
    const int dimension = static_cast<int>(domain.vars.size());
    if (dimension == ir::kMaxRank) fail("a sum runs over more than ", ir::kMaxRank, " axes.");
    domain.vars.push_back(
        {ir::domain_var_name(domain.name, dimension), ir::make_i32(0), simplify_(extent)});
    point.push_back(ir::make_var(domain.vars.back().name));
  }
  const Expr value = term(point);
  Tensor result = formula(value.type(), reduction.shape, reduction.order, value);
  if (domain.vars.empty() || element_count(result.shape) == 0) return result;

  result.value = start_of(reduction.combine, value.type());
  const double terms = element_count(reduction.extents);
  // Written out, a product of sizes stays a size.
  if (terms == 0 ||
      (terms <= kMostUnrolledTerms && summary_of({value}).known == Known::FromSizes)) {
    for (int i = 0; i < terms; ++i) {
      const Expr next = term(unflatten(ir::make_i32(i), reduction.extents));
      result.value = ir::binary(reduction.combine, result.value, next);
    }
    return result;
  }
  const Order order = with_ones_last(result.order, result.shape);
  ir::Func func = func_over(name, order, result.value);
  const Index vars = func.stages[0].args;
  const Expr total = ir::make_call(value.type(), name, vars);
  func.stages.push_back(
      {vars, {ir::binary(reduction.combine, total, in_terms_of(func, order, value))}, domain});
  result.value =
      add(std::move(func), order, element_count(result.shape) * terms, reduction.is_product);
  return result;
}

Tensor Builder::running_sum(const Tensor& tensor, int axis) {
  const Order order = with_ones_last(tensor.order, tensor.shape);
  ir::Func func = func_over(fresh_name(stem_ + "_sum"), order, tensor.value);
  const ir::Domain domain = rules::make_domain(
      reserve(func.name + "_r"), {ir::make_i32(1), simplify_(tensor.shape[axis] - 1)});
  Index here = func.stages[0].args, before = here;
  const auto d = std::find(order.begin(), order.end(), axis) - order.begin();
  here[d] = ir::make_var(domain.vars[0].name);
  before[d] = here[d] - 1;
  const auto read = [&](const Index& at) { return ir::make_call(func.type(), func.name, at); };
  func.stages.push_back({here, {read(before) + read(here)}, domain});
  return formula(tensor.type, tensor.shape, tensor.order,
                 add(std::move(func), order, element_count(tensor.shape)));
}

Type Builder::operand_type(Type type) const {
  return options_.half && type == Float(32) ? Float(16) : type;
}

Tensor Builder::stored(const Tensor& tensor) {
  Tensor same = tensor;
  same.foldable.reset();
  if (tensor.value->args.empty() || is_one_load(tensor.value)) return same;
  return define(tensor, tensor.type, tensor.name);
}

Tensor Builder::stored_compactly(const Tensor& tensor) {
  const Entity behind = summary_of({tensor.value});
  const Entity* read =
      is_one_load(tensor.value) ? &entities_.at(as_stored(tensor.value)->name) : nullptr;
  if (behind.depth == 0 || (read != nullptr && !(read->func && read->func->has_updates())) ||
      operand_type(tensor.type) == tensor.value.type()) {
    return stored(tensor);
  }
  return define(tensor, operand_type(tensor.type), tensor.name);
}

Tensor Builder::operand(const Tensor& tensor, const Order& order) {
  const Type storage = operand_type(tensor.type);
  const Expr load = as_stored(tensor.value);
  const auto is_linear = [&](const Expr& at) {
    const std::vector<analysis::Linear::Term> terms = simplify_.linear(simplify_(at)).terms;
    return std::all_of(terms.begin(), terms.end(), [](const analysis::Linear::Term& term) {
      return term.atom.op() == Op::Var || ir::is_uniform(term.atom);
    });
  };
  if (load.op() == Op::Call && load.type() == storage &&
      std::all_of(load->args.begin(), load->args.end(), is_linear) &&
      (order.empty() || load->args.empty() || ir::uses_var(load[0], axis_var(order[0])->name))) {
    return stored(tensor);
  }
  Tensor arranged = tensor;
  if (!order.empty()) arranged.order = order;
  return define(arranged, storage, tensor.name);
}

Tensor Builder::weights(const Tensor& tensor, const Order& order, std::string* name) {
  if (!tensor.data || tensor.data->count() <= 1) return operand(tensor);
  const Data& data = *tensor.data;
  const auto packed = [&] {
    return add_constant(data, tensor.name + "_packed", order, operand_type(data.type));
  };
  if (name != nullptr) {
    Tensor own = packed();
    *name = as_stored(own.value)->name;
    return own;
  }
  const auto [entry, is_new] = shared_weights_.try_emplace({data.bytes.get(), data.dims, order});
  if (is_new) entry->second = packed();
  return entry->second;
}

void Builder::scale_weights(const std::string& name, const std::vector<double>& scales) {
  std::vector<double>& own = entities_.at(name).packing->scales;
  own.resize(scales.size(), 1);
  for (size_t i = 0; i < own.size(); ++i) own[i] *= scales[i];
}

Tensor Builder::padded(const Tensor& tensor, const std::vector<int>& axes, const Expr& fill) {
  if (axes.empty()) return tensor;
  Tensor result = tensor;
  const Order order = with_ones_last(tensor.order, tensor.shape);
  std::vector<rules::Span> spans(order.size());
  for (size_t d = 0; d < order.size(); ++d) {
    if (std::count(axes.begin(), axes.end(), order[d]) > 0)
      spans[d] = {ir::make_i32(0), tensor.shape[order[d]]};
  }
  // A fill that f16 cannot hold keeps the padded tensor wide.
  const Type narrow = as_stored(tensor.value).type();
  const Type type = convert(fill.type(), convert(narrow, fill)) == fill ? narrow : fill.type();
  const auto read = [&](const Index& point) {
    Index index(point.size());
    for (size_t d = 0; d < order.size(); ++d) index[order[d]] = point[d];
    return std::vector{convert(type, tensor.at(index))};
  };
  result.value = convert(tensor.value.type(),
                         rules::bounded_values(rules::Boundary::ConstantExterior, vars_in(order),
                                               spans, read, {convert(type, fill)})[0]);
  return define(result, type, stem_ + "_padded");
}

int Builder::pending_depth(const Tensor& tensor) const {
  const Entity behind = summary_of({tensor.value});
  return behind.is_product ? behind.depth : 0;
}

void Builder::add_output(const std::string& name, const Tensor& tensor) {
  const Order order = plain_order(tensor.rank());
  add(func_over(name, order, convert(tensor.type, tensor.value)), order, 0);
  ir::Output& output = outputs_.emplace_back(ir::Output{name});
  for (const int axis : order) output.dims.push_back({ir::make_i32(0), tensor.shape[axis]});
}

// The deepest producer of each Func comes first, so that a sum of two branches is fused into the
// longer one, and the shorter can run beside it.
ir::Pipeline Builder::pipeline_for(const std::vector<ir::Output>& outputs) const {
  ir::Pipeline pipeline{.outputs = outputs};
  std::vector<const Packing*> packings;
  std::set<const Entity*> seen;
  std::vector<std::pair<const Entity*, bool>> stack;  // and whether its producers are done
  for (size_t i = outputs.size(); i-- > 0;)
    stack.emplace_back(&entities_.at(outputs[i].func), false);
  while (!stack.empty()) {
    const auto [entity, is_ready] = stack.back();
    stack.pop_back();
    if (is_ready) pipeline.funcs.push_back(*entity->func);
    if (!seen.insert(entity).second) continue;
    if (entity->packing) packings.push_back(&*entity->packing);
    if (!entity->func) continue;
    stack.emplace_back(entity, true);
    std::multimap<std::pair<bool, int>, const Entity*> producers;
    for (const std::string& name : analysis::callees(*entity->func)) {
      const Entity& producer = entities_.at(name);
      producers.emplace(std::pair(producer.is_product, producer.depth), &producer);
    }
    for (const auto& entry : producers) stack.emplace_back(entry.second, false);
  }
  if (pipeline.funcs.size() > ir::kMaxFuncs)
    fail("the network needs more than ", ir::kMaxFuncs, " Funcs, which is the limit.");
  pipeline.constants = pack(packings);
  return pipeline;
}

ir::Pipeline Builder::finish() {
  ir::Pipeline pipeline = pipeline_for(outputs_);
  pipeline.requirements = requirements_;
  return pipeline;
}

}  // namespace bromide::network
