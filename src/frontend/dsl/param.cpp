#include <map>

#include "frontend/dsl/state.h"
#include "frontend/rules/definitions.h"

namespace bromide {

using dsl::Access;
using dsl::ParameterState;
using dsl::unwrap;
using dsl::wrap;
using ir::Op;
using rules::fail;
using rules::quote;

namespace {

// All uses of one view of a Buffer are one input.
struct FixedBuffers {
  std::mutex mutex;
  std::multimap<uint64_t, std::pair<const ParameterState*, std::weak_ptr<ParameterState>>>
      by_storage;
};

FixedBuffers& fixed_buffers() {
  // Never destroyed: static Funcs may outlive any destructor order.
  static auto* buffers = new FixedBuffers;
  return *buffers;
}

dsl::ParameterPtr fixed_state(const RawBuffer& buffer) {
  if (!buffer.defined()) fail("an undefined Buffer is used in a pipeline. Allocate it first.");
  FixedBuffers& all = fixed_buffers();
  const std::lock_guard lock(all.mutex);
  for (auto [entry, end] = all.by_storage.equal_range(buffer.storage_id()); entry != end; ++entry) {
    if (!entry->second.first->buffer.same_as(buffer)) continue;
    if (dsl::ParameterPtr state = entry->second.second.lock()) return state;
  }
  auto state = std::make_shared<ParameterState>(buffer.has_name() ? buffer.name() : "buffer",
                                                buffer.type(), true, buffer.dimensions());
  for (int i = 0; i < buffer.dimensions(); ++i) {
    state->dims[i] = {ir::make_i32(buffer.shape(i).min), ir::make_i32(buffer.shape(i).extent)};
  }
  state->buffer = buffer;
  state->is_fixed = true;
  all.by_storage.insert({buffer.storage_id(), {state.get(), state}});
  return state;
}

ParameterState& state_of(const Parameter& parameter) {
  if (!parameter.defined()) fail("an undefined Param or ImageParam is used. Give it a type first.");
  return *Access::state(parameter);
}

ir::Expr constant_for(const ParameterState& state, const Expr& value) {
  rules::check_operand(unwrap(value));
  const ir::Expr constant = rules::constant_of(unwrap(value));
  if (!constant) fail("a value for ", quote(state.name), " must be a constant.");
  if (!state.type.is_float() && !rules::represents(state.type, constant)) {
    fail("a value for ", quote(state.name), " does not fit its type, ", state.type, ".");
  }
  return rules::cast(state.type, constant);
}

// Limits and promises may mention each other's buffers, so they keep no buffer alive.
ir::Expr promise(const ParameterState& state, const Expr& e, Type type) {
  dsl::note_change();
  if (!e.defined()) return {};
  rules::check_uniform(unwrap(e), concat("a promise about ", quote(state.name)));
  const ir::Expr typed = rules::cast(type, unwrap(e));
  if (ir::Expr constant = rules::constant_of(typed)) return constant;
  return dsl::without_owners(
      typed, [&](const ir::Expr& node) { return node.op() != Op::Param || !state.is_buffer; });
}

ir::BufferDim& dim_of(const Parameter& buffer, int dimension) {
  ParameterState& state = state_of(buffer);
  if (state.dims.size() <= static_cast<size_t>(dimension)) state.dims.resize(dimension + 1);
  return state.dims[dimension];
}

Expr shape_of(const Parameter& buffer, Op op, int dimension) {
  const dsl::ParameterPtr& state = Access::state(buffer);
  if (state->is_fixed && op != Op::BufferStride) {
    const Dimension& known = state->buffer.shape(dimension);
    return op == Op::BufferMin ? known.min : known.extent;
  }
  const ir::Expr node = ir::make_symbol(op, Int(32), state->key, dimension);
  // An output's own definition may use its shape.
  return wrap(state->producer != nullptr ? node : dsl::with_owner(node, state));
}

}  // namespace

ParameterState::ParameterState(const std::string& given_name, Type element, bool holds_buffer,
                               int rank)
    : Entity(Kind::Parameter, given_name.empty() ? made_up_name('p') : given_name),
      type(element),
      is_buffer(holds_buffer),
      dims(rank) {}

ParameterState::~ParameterState() {
  if (!is_fixed) return;
  FixedBuffers& all = fixed_buffers();
  const std::lock_guard lock(all.mutex);
  auto entry = all.by_storage.lower_bound(buffer.storage_id());
  while (entry->second.first != this) ++entry;
  all.by_storage.erase(entry);
}

dsl::FuncPtr dsl::reader_of(const ParameterPtr& input) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (!input->reader) {
    input->reader = std::make_unique<FuncState>(input->name);
    FuncState& reader = *input->reader;
    reader.key = input->key;
    reader.input = input.get();
    reader.types = {input->type};
    reader.rank = static_cast<int>(input->dims.size());
    for (int i = 0; i < reader.rank; ++i) reader.args.push_back(Var::implicit(i));
  }
  return {input, input->reader.get()};
}

dsl::ParameterPtr dsl::output_of(const FuncPtr& func) {
  if (!func->output) {
    func->output = std::make_unique<ParameterState>(func->name, Type(), true, 0);
    func->output->key = func->key;
    func->output->producer = func.get();
  }
  return {func, func->output.get()};
}

Parameter::Parameter(Type type, bool is_buffer, int dimensions, const std::string& name) {
  if (type.is_handle()) fail("parameters of handle or pointer type are not supported.");
  rules::check_value_type(type);
  if (dimensions < 0 || dimensions > ir::kMaxRank) {
    fail("a buffer has 0 to ", ir::kMaxRank, " dimensions, not ", dimensions, ".");
  }
  state_ = std::make_shared<ParameterState>(name, type, is_buffer, dimensions);
  if (!is_buffer) state_->value = ir::make_int(type, 0);
}

const std::string& Parameter::name() const { return state_of(*this).name; }
bool Parameter::is_buffer() const { return state_of(*this).is_buffer; }

Type Parameter::type() const {
  const ParameterState& state = state_of(*this);
  if (state.producer == nullptr) return state.type;
  if (state.producer->types.empty()) fail(quote(state.name), " has no type until it is defined.");
  return state.producer->types[0];
}

int Parameter::dimensions() const {
  const ParameterState& state = state_of(*this);
  return state.producer != nullptr ? state.producer->rank : static_cast<int>(state.dims.size());
}

void Parameter::set_value(const Expr& value) {
  if (is_buffer()) fail(quote(name()), " is a buffer, not a scalar.");
  state_->value = constant_for(*state_, value);
}

int64_t Parameter::integer_value() const {
  return rules::cast(Int(64), state_of(*this).value)->index;
}
double Parameter::real_value() const {
  return *ir::as_float(rules::cast(Float(64), state_of(*this).value));
}

void Parameter::set_default_value(const Expr& value) {
  set_value(value);
  state_->scalar.default_value = state_->value;
  dsl::note_change();
}

void Parameter::set_estimate(const Expr& value) {
  state_of(*this).scalar.estimate = constant_for(state_of(*this), value);
  dsl::note_change();
}

void Parameter::set_min_value(const Expr& lowest) {
  state_of(*this).scalar.lowest = promise(state_of(*this), lowest, type());
}
void Parameter::set_max_value(const Expr& highest) {
  state_of(*this).scalar.highest = promise(state_of(*this), highest, type());
}
Expr Parameter::estimate() const { return wrap(state_of(*this).scalar.estimate); }
Expr Parameter::min_value() const { return wrap(state_of(*this).scalar.lowest); }
Expr Parameter::max_value() const { return wrap(state_of(*this).scalar.highest); }

Expr Parameter::expr() const {
  if (is_buffer()) fail(quote(name()), " is a buffer and needs coordinates.");
  return wrap(dsl::with_owner(ir::make_symbol(Op::Param, type(), state_->key), state_));
}

void Parameter::set_buffer(const RawBuffer& buffer) {
  if (!is_buffer() || state_->is_fixed) fail(quote(name()), " cannot be given a buffer.");
  if (buffer.defined() && (buffer.type() != type() || buffer.dimensions() != dimensions())) {
    fail(quote(name()), " is ", type(), " with ", rules::count_of(dimensions(), "dimension"),
         ", but the buffer is ", buffer.type(), " with ", buffer.dimensions(), ".");
  }
  state_->buffer = buffer;
}

Buffer<> Parameter::buffer() const { return state_of(*this).buffer; }

ParameterDimension::ParameterDimension(Parameter buffer, int dimension)
    : buffer_(std::move(buffer)), dimension_(dimension) {
  const int rank = buffer_.dimensions();
  if (dimension < 0 || dimension >= (rank < 0 ? ir::kMaxRank : rank)) {
    fail(quote(buffer_.name()), " has no dimension ", dimension, ".");
  }
}

Expr ParameterDimension::min() const { return shape_of(buffer_, Op::BufferMin, dimension_); }
Expr ParameterDimension::max() const { return min() + extent() - 1; }
Expr ParameterDimension::extent() const { return shape_of(buffer_, Op::BufferExtent, dimension_); }
Expr ParameterDimension::stride() const { return shape_of(buffer_, Op::BufferStride, dimension_); }
Expr ParameterDimension::min_estimate() const {
  return wrap(dim_of(buffer_, dimension_).estimated_min);
}
Expr ParameterDimension::extent_estimate() const {
  return wrap(dim_of(buffer_, dimension_).estimated_extent);
}

ParameterDimension ParameterDimension::set_min(const Expr& min) {
  dim_of(buffer_, dimension_).min = promise(state_of(buffer_), min, Int(32));
  return *this;
}

ParameterDimension ParameterDimension::set_extent(const Expr& extent) {
  dim_of(buffer_, dimension_).extent = promise(state_of(buffer_), extent, Int(32));
  return *this;
}

ParameterDimension ParameterDimension::set_stride(const Expr& stride) {
  dim_of(buffer_, dimension_).stride = promise(state_of(buffer_), stride, Int(32));
  return *this;
}

ParameterDimension ParameterDimension::set_bounds(const Expr& min, const Expr& extent) {
  return set_min(min).set_extent(extent);
}

ParameterDimension ParameterDimension::set_estimate(const Expr& min, const Expr& extent) {
  ir::BufferDim& dim = dim_of(buffer_, dimension_);
  dim.estimated_min = promise(state_of(buffer_), min, Int(32));
  dim.estimated_extent = promise(state_of(buffer_), extent, Int(32));
  return *this;
}

int OutputImageParam::host_alignment() const {
  return std::max(state_of(parameter_).alignment, type().bytes());
}

OutputImageParam& OutputImageParam::set_host_alignment(int bytes) {
  if (bytes <= 0 || (bytes & (bytes - 1)) != 0) {
    fail("the alignment of ", quote(name()), " must be a power of two, not ", bytes, ".");
  }
  state_of(parameter_).alignment = bytes;
  dsl::note_change();
  return *this;
}

OutputImageParam& OutputImageParam::set_estimates(const Region& estimates) {
  if (dimensions() >= 0 && estimates.size() != static_cast<size_t>(dimensions())) {
    fail(quote(name()), " has ", rules::count_of(dimensions(), "dimension"), ", but is given ",
         rules::count_of(estimates.size(), "estimate"), ".");
  }
  int dimension = 0;
  for (const Range& range : estimates) dim(dimension++).set_estimate(range.min, range.extent);
  return *this;
}

OutputImageParam& OutputImageParam::store_in(MemoryType memory) {
  if (memory == MemoryType::GPUTexture && state_of(parameter_).producer == nullptr)
    Access::func(dsl::reader_of(Access::state(parameter_))).store_in(memory);
  return *this;
}

ImageParam::ImageParam(const RawBuffer& fixed)
    : OutputImageParam(Access::make<Parameter>(fixed_state(fixed))) {}

Expr ImageParam::operator()(std::vector<Expr> coordinates) const {
  return operator Func()(std::move(coordinates));
}
Expr ImageParam::operator()(const std::vector<Var>& coordinates) const {
  return operator Func()(coordinates);
}

ImageParam::operator Func() const {
  if (!parameter_.is_buffer()) fail(quote(name()), " is not a buffer.");
  return Access::func(dsl::reader_of(Access::state(parameter_)));
}

Func ImageParam::in() { return operator Func().in(); }
Func ImageParam::in(const Func& consumer) { return operator Func().in(consumer); }
Func ImageParam::in(const std::vector<Func>& consumers) { return operator Func().in(consumers); }

}  // namespace bromide
