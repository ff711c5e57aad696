#include <bromide/generator.h>

#include <algorithm>
#include <charconv>

#include "frontend/dsl/state.h"
#include "frontend/text/builtins.h"

namespace bromide {

using detail::Binding;
using detail::GeneratorMembers;
using detail::GeneratorSetting;
using detail::Port;
using detail::PortSpec;
using dsl::Access;
using rules::fail;
using rules::quote;

namespace {

// Neither is ever destroyed: a static generator may outlive any destructor order.
struct LiveGenerators {
  std::mutex mutex;
  std::vector<GeneratorMembers*> all;
};
LiveGenerators& live() {
  static auto* generators = new LiveGenerators;
  return *generators;
}
std::multimap<std::string, GeneratorFactory>& registry() {
  static auto* factories = new std::multimap<std::string, GeneratorFactory>;
  return *factories;
}

thread_local GeneratorMembers* adding_to = nullptr;

// "uint8" and "float32", as Halide spells them, or "u8" and "f32".
std::optional<Type> type_named(const std::string& text) {
  if (text == "float32" || text == "float64") return Float(text == "float32" ? 32 : 64);
  const std::optional<Type> type = text::type_named(text);
  return type ? type : text::type_named(text + "_t");
}

template <typename Number>
std::optional<Number> number_in(const std::string& text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number)
                                                                  : std::nullopt;
}

void configure_port(PortSpec& spec, const std::string& name, const std::string& value) {
  const auto set = [&](auto& field, bool is_open, const auto& given) {
    if (!is_open && field != given)
      fail(quote(name), " is fixed by the declaration of ", quote(spec.name), ".");
    field = given;
  };
  if (name.ends_with(".type")) {
    std::vector<Type> types;
    for (size_t start = 0; start <= value.size();) {
      const size_t end = std::min(value.find(',', start), value.size());
      const std::optional<Type> type = type_named(value.substr(start, end - start));
      if (!type)
        fail(quote(name), " must be a type such as uint8 or float32, not ", quote(value), ".");
      types.push_back(*type);
      start = end + 1;
    }
    return set(spec.types, spec.types.empty(), types);
  }
  const int count = number_in<int>(value).value_or(-1);
  if (count < 0 || count > ir::kMaxFuncs)
    fail(quote(name), " must be a count, not ", quote(value), ".");
  int& field = name.ends_with(".dim") ? spec.rank : spec.count;
  set(field, field < 0, count);
}

void check_matches(const PortSpec& spec, const Func& func) {
  if (!func.defined())
    fail("the generator's ", spec.is_output ? "output " : "input ", quote(spec.name),
         " is not defined.");
  if (!spec.types.empty() && spec.types != func.types()) {
    fail(quote(spec.name), " is declared as ", join(spec.types, ", "), ", but its Func is ",
         join(func.types(), ", "), ".");
  }
  if (spec.rank >= 0 && spec.rank != func.dimensions()) {
    fail(quote(spec.name), " is declared with ", rules::count_of(spec.rank, "dimension"),
         ", but its Func has ", func.dimensions(), ".");
  }
}

Binding checked(const PortSpec& spec, Binding given) {
  if (spec.kind == PortSpec::Kind::Scalar) {
    if (!given.value.defined()) fail("the input ", quote(spec.name), " needs a number or an Expr.");
    if (spec.types.empty()) return given;
    const bool rounds = spec.types[0].is_float() && dsl::unwrap(given.value).op() == ir::Op::Const;
    const ir::Expr value = rounds ? rules::cast(spec.types[0], dsl::unwrap(given.value))
                                  : rules::lossless_cast(spec.types[0], dsl::unwrap(given.value));
    if (!value)
      fail("the input ", quote(spec.name), " is ", spec.types[0], ", but is given ",
           given.value.type(), ".");
    return dsl::wrap(value);
  }
  if (!given.func) fail("the input ", quote(spec.name), " needs a Func or a buffer.");
  check_matches(spec, *given.func);
  const dsl::FuncPtr& func = Access::func(*given.func);
  if (func->input != nullptr)
    given.parameter = Access::make<Parameter>(dsl::ParameterPtr(func, func->input));
  if (spec.kind == PortSpec::Kind::Buffer && !given.parameter.defined()) {
    fail("the input ", quote(spec.name),
         " needs a buffer, but is given a Func. Declare it as Input<Func>.");
  }
  return given;
}

std::string element_name(const PortSpec& spec, size_t index) {
  return spec.is_array ? concat(spec.name, "_", index) : spec.name;
}

}  // namespace

GeneratorMembers::GeneratorMembers(const void* object, size_t size)
    : begin_(static_cast<const char*>(object)), end_(begin_ + size) {
  const std::lock_guard lock(live().mutex);
  live().all.push_back(this);
}

GeneratorMembers::~GeneratorMembers() {
  const std::lock_guard lock(live().mutex);
  std::erase(live().all, this);
}

GeneratorMembers* GeneratorMembers::holder_of(const void* member) {
  if (adding_to != nullptr) return std::exchange(adding_to, nullptr);
  const std::lock_guard lock(live().mutex);
  const std::less<const void*> before;
  for (auto newest = live().all.rbegin(); newest != live().all.rend(); ++newest) {
    if (!before(member, (*newest)->begin_) && before(member, (*newest)->end_)) return *newest;
  }
  return nullptr;
}

GeneratorSetting::GeneratorSetting(std::string name) : name_(std::move(name)) {
  if (GeneratorMembers* holder = GeneratorMembers::holder_of(this))
    holder->settings_.push_back(this);
}

void GeneratorSetting::refuse(const std::string& value, const std::string& wanted) const {
  fail("the GeneratorParam ", quote(name_), " must be ", wanted, ", not ", quote(value), ".");
}

bool GeneratorSetting::parse_bool(const std::string& text) const {
  if (text == "true" || text == "True") return true;
  if (text != "false" && text != "False") refuse(text, "true or false");
  return false;
}

long double GeneratorSetting::parse_number(const std::string& text, bool whole) const {
  if (const auto number = number_in<int64_t>(text)) return static_cast<long double>(*number);
  if (const auto number = number_in<uint64_t>(text)) return static_cast<long double>(*number);
  const std::optional<double> real = whole ? std::nullopt : number_in<double>(text);
  if (!real) refuse(text, whole ? "a whole number" : "a number");
  return *real;
}

Type GeneratorSetting::parse_type(const std::string& text) const {
  const std::optional<Type> type = type_named(text);
  if (!type) refuse(text, "a type such as uint8 or float32");
  return *type;
}

LoopLevel GeneratorSetting::parse_level(const std::string& text) const {
  if (text != "root" && text != "inlined") refuse(text, "root or inlined");
  return text == "root" ? LoopLevel::root() : LoopLevel::inlined();
}

Port::Port(PortSpec spec) : spec_(std::move(spec)) {
  GeneratorMembers* holder = GeneratorMembers::holder_of(this);
  if (holder == nullptr)
    fail(quote(spec_.name), " must be a member of a class that derives from Generator of itself.");
  holder->ports_.push_back(this);
}

Binding Port::new_binding(int index) const {
  const std::string name = element_name(spec_, index);
  if (spec_.is_output) return Func(spec_.types, spec_.rank, name);
  if (spec_.types.size() != 1)
    fail("the input ", quote(spec_.name), " needs one type. Give it, as in ", spec_.name,
         ".type=float32.");
  if (spec_.rank < 0)
    fail("the input ", quote(spec_.name), " needs a rank. Give it, as in ", spec_.name, ".dim=2.");
  if (spec_.kind != PortSpec::Kind::Scalar) return ImageParam(spec_.types[0], spec_.rank, name);
  Parameter parameter(spec_.types[0], false, 0, name);
  const std::vector<Expr>& scalars = spec_.scalars;
  if (!scalars.empty()) parameter.set_default_value(scalars[0]);
  if (scalars.size() > 1) parameter.set_min_value(scalars[1]);
  if (scalars.size() > 2) parameter.set_max_value(scalars[2]);
  Binding binding = parameter.expr();
  binding.parameter = parameter;
  return binding;
}

GeneratorBase::~GeneratorBase() = default;

void GeneratorBase::begin_adding() { adding_to = this; }

void GeneratorBase::set_context(const GeneratorContext& context) {
  target.set(context.target());
  autoscheduler_ = context.autoscheduler_params();
  auto_schedule.set(!autoscheduler_.name.empty());
}

GeneratorBase::GeneratorContext GeneratorBase::context() const {
  if (!using_autoscheduler()) return GeneratorContext(target);
  return GeneratorContext(
      target, autoscheduler_.name.empty() ? AutoschedulerParams("Bromide") : autoscheduler_);
}

void GeneratorBase::set_generatorparam_value(const std::string& name, const std::string& value) {
  if (name == "autoscheduler")
    return set_context(GeneratorContext(target, {value, autoscheduler_.extra}));
  if (name == "machine_params") return;
  if (constexpr std::string_view kPrefix = "autoscheduler."; name.starts_with(kPrefix)) {
    autoscheduler_.extra[name.substr(kPrefix.size())] = value;
    return;
  }
  std::vector<std::string> known;
  // A generator may declare its own `auto_schedule` beside the built-in one.
  for (GeneratorSetting* setting : settings_) {
    if (setting->name() == name) setting->set_from_string(value);
    known.push_back(setting->name());
  }
  for (Port* port : ports_) {
    for (const char* suffix : {".type", ".dim", ".size"}) {
      known.push_back(port->spec_.name + suffix);
      if (known.back() == name) configure_port(port->spec_, name, value);
    }
  }
  if (std::ranges::count(known, name) == 0)
    fail("the generator has no parameter ", quote(name), ".", rules::suggestion(name, known));
}

void GeneratorBase::set_generatorparam_values(const GeneratorParamsMap& values) {
  for (const auto& [name, value] : values) set_generatorparam_value(name, value);
}

void GeneratorBase::bind_port(Port& port, const std::vector<Binding>* given) {
  const PortSpec& spec = port.spec_;
  std::vector<Binding> bindings;
  if (given != nullptr) {
    if (spec.count >= 0 && given->size() != static_cast<size_t>(spec.count)) {
      fail("the input ", quote(spec.name), " takes ", rules::count_of(spec.count, "value"),
           ", but is given ", given->size(), ".");
    }
    for (const Binding& binding : *given) bindings.push_back(checked(spec, binding));
  } else {
    if (spec.count < 0 && !spec.is_output)
      fail("the input ", quote(spec.name), " needs a size. Give it, as in ", spec.name, ".size=2.");
    for (int i = 0; i < spec.count; ++i) {
      bindings.push_back(port.new_binding(i));
      if (!spec.is_output) arguments_.emplace_back(bindings.back().parameter);
    }
  }
  port.take(bindings);
}

void GeneratorBase::run_steps(const std::vector<std::vector<Binding>>* given_inputs) {
  if (std::exchange(has_run_, true)) fail("a generator can be applied only once. Create another.");
  const auto is_input = [](const Port* port) { return !port->spec_.is_output; };
  size_t bound = 0;
  size_t inputs = 0;
  const auto bind_new_ports = [&] {
    for (; bound < ports_.size(); ++bound) {
      const bool takes_given = given_inputs != nullptr && is_input(ports_[bound]);
      if (takes_given && inputs == given_inputs->size())
        fail("apply gives nothing for the input ", quote(ports_[bound]->spec_.name), ".");
      bind_port(*ports_[bound], takes_given ? &(*given_inputs)[inputs++] : nullptr);
    }
  };
  bind_new_ports();
  run_step(Step::Configure);
  bind_new_ports();
  if (given_inputs != nullptr && inputs != given_inputs->size()) {
    fail("the generator has ", rules::count_of(inputs, "input"), ", but apply gives ",
         given_inputs->size(), ".");
  }
  run_step(Step::Generate);
  get_pipeline();
  run_step(Step::Schedule);
}

void GeneratorBase::apply_to(const std::vector<std::vector<Binding>>& inputs) {
  run_steps(&inputs);
}

GeneratorBase::Pipeline GeneratorBase::get_pipeline() {
  std::vector<Func> outputs;
  std::vector<std::string> names;
  for (const Port* port : ports_) {
    if (!port->spec_.is_output) continue;
    size_t index = 0;
    for (const Func& func : port->results()) {
      check_matches(port->spec_, func);
      outputs.push_back(func);
      names.push_back(element_name(port->spec_, index++));
    }
  }
  if (outputs.empty()) fail("the generator has no Output.");
  Pipeline pipeline(outputs);
  Access::state(pipeline)->output_names = std::move(names);
  return pipeline;
}

GeneratorBase::Pipeline GeneratorBase::build_pipeline() {
  if (!has_run_) run_steps(nullptr);
  Pipeline pipeline = get_pipeline();
  dsl::PipelineState& state = *Access::state(pipeline);
  for (const Argument& argument : arguments_)
    state.declared.push_back(Access::state(argument.parameter));
  for (const auto& [condition, items] : requirements_) pipeline.add_requirement(condition, items);
  if (using_autoscheduler()) {
    state.outputs[0]->scheduled_for = get_target();
    state.outputs[0]->autoscheduler = autoscheduler_;
  }
  return pipeline;
}

Callable GeneratorBase::compile_to_callable() {
  const Pipeline pipeline = build_pipeline();
  return pipeline.compile_to_callable(arguments_, target);
}

bool register_generator(const char* name, GeneratorFactory factory) {
  registry().emplace(name, factory);
  return true;
}

std::vector<std::string> registered_generators() {
  std::vector<std::string> names;
  for (const auto& entry : registry()) names.push_back(entry.first);
  return names;
}

std::unique_ptr<GeneratorBase> create_generator(const std::string& name,
                                                const GeneratorContext& context) {
  const size_t count = registry().count(name);
  if (count > 1) fail("two generators are registered as ", quote(name), ". Rename one.");
  if (count == 0) {
    fail("there is no generator ", quote(name),
         ". This program has: ", registry().empty() ? "none" : join(registered_generators(), ", "),
         ".");
  }
  return registry().find(name)->second(context);
}

Callable create_callable_from_generator(const GeneratorContext& context, const std::string& name,
                                        const GeneratorParamsMap& values) {
  const std::unique_ptr<GeneratorBase> generator = create_generator(name, context);
  generator->set_generatorparam_values(values);
  return generator->compile_to_callable();
}

}  // namespace bromide
