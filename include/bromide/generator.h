// Generators: classes that build a pipeline, to be compiled ahead of time or used by another.
#pragma once

#include <bromide/bromide.h>
#include <bromide/generator_io.h>
#include <bromide/generator_param.h>

#include <iosfwd>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace bromide {

using GeneratorParamsMap = std::map<std::string, std::string>;

/// What a generator is run for.
class GeneratorContext {
 public:
  explicit GeneratorContext(const Target& target, AutoschedulerParams autoscheduler = {})
      : target_(target), autoscheduler_(std::move(autoscheduler)) {}

  const Target& target() const { return target_; }
  const Target& get_target() const { return target_; }
  const AutoschedulerParams& autoscheduler_params() const { return autoscheduler_; }
  GeneratorContext with_target(const Target& target) const {
    return GeneratorContext(target, autoscheduler_);
  }

  template <typename T>
  std::unique_ptr<T> create() const {
    return T::create(*this);
  }
  template <typename T, typename... Args>
  std::unique_ptr<T> apply(const Args&... inputs) const {
    std::unique_ptr<T> generator = create<T>();
    generator->apply(inputs...);
    return generator;
  }

 private:
  Target target_;
  AutoschedulerParams autoscheduler_;
};

namespace detail {

/// Lets a generator use the language without naming its namespace.
struct GeneratorNames {
  using Expr = bromide::Expr;
  using DeviceAPI = bromide::DeviceAPI;
  using Func = bromide::Func;
  using GeneratorContext = bromide::GeneratorContext;
  using ImageParam = bromide::ImageParam;
  using LoopAlignStrategy = bromide::LoopAlignStrategy;
  using LoopLevel = bromide::LoopLevel;
  using MemoryType = bromide::MemoryType;
  using Partition = bromide::Partition;
  using Pipeline = bromide::Pipeline;
  using PrefetchBoundStrategy = bromide::PrefetchBoundStrategy;
  using RDom = bromide::RDom;
  using RVar = bromide::RVar;
  using Stage = bromide::Stage;
  using TailStrategy = bromide::TailStrategy;
  using Target = bromide::Target;
  using Tuple = bromide::Tuple;
  using Type = bromide::Type;
  using Var = bromide::Var;
  template <typename T = void, int Dims = AnyDims>
  using Buffer = bromide::Buffer<T, Dims>;
  template <typename T>
  using Param = bromide::Param<T>;
  template <typename T>
  using GeneratorParam = bromide::GeneratorParam<T>;
  template <typename T>
  using Input = GeneratorInput<T>;
  template <typename T>
  using Output = GeneratorOutput<T>;

  template <typename T>
  static Expr cast(const Expr& e) {
    return bromide::cast<T>(e);
  }
  static Expr cast(Type type, const Expr& e) { return bromide::cast(type, e); }
  static constexpr Type Bool(int lanes = 1) { return bromide::Bool(lanes); }
  static constexpr Type Float(int bits, int lanes = 1) { return bromide::Float(bits, lanes); }
  static constexpr Type Int(int bits, int lanes = 1) { return bromide::Int(bits, lanes); }
  static constexpr Type UInt(int bits, int lanes = 1) { return bromide::UInt(bits, lanes); }
};

/// The members of one generator, which enrol as they are constructed.
class GeneratorMembers {
 protected:
  GeneratorMembers(const void* object, size_t size);
  ~GeneratorMembers();

 private:
  friend class bromide::GeneratorBase;
  friend class GeneratorSetting;
  friend class Port;
  /// The generator that `member` lies in, or that is adding it; else null.
  static GeneratorMembers* holder_of(const void* member);

  const char *begin_, *end_;
  std::vector<GeneratorSetting*> settings_;
  std::vector<Port*> ports_;
};

}  // namespace detail

class GeneratorBase : public detail::GeneratorNames, private detail::GeneratorMembers {
 public:
  virtual ~GeneratorBase();

  /// Also takes `NAME.type`, `NAME.dim` and `NAME.size` for the inputs and outputs.
  void set_generatorparam_value(const std::string& name, const std::string& value);
  void set_generatorparam_values(const GeneratorParamsMap& values);

  Target get_target() const { return target; }
  bool using_autoscheduler() const { return auto_schedule; }
  bool get_auto_schedule() const { return auto_schedule; }
  GeneratorContext context() const;
  operator GeneratorContext() const { return context(); }
  int natural_vector_size(Type type) const { return get_target().natural_vector_size(type); }
  template <typename T>
  int natural_vector_size() const {
    return natural_vector_size(type_of<T>());
  }

  /// Runs `generate` and `schedule`, unless they have run, with new parameters as the inputs.
  Pipeline build_pipeline();
  /// The outputs, once they are defined.
  Pipeline get_pipeline();
  /// The inputs in the order of their declaration, after `build_pipeline`.
  const std::vector<Argument>& arguments() const { return arguments_; }
  Callable compile_to_callable();
  Realization realize(const std::vector<int32_t>& sizes) {
    return build_pipeline().realize(sizes, target);
  }

 protected:
  GeneratorBase(const void* object, size_t size) : GeneratorMembers(object, size) {}

  void set_context(const GeneratorContext& context);
  /// One list for each input.
  void apply_to(const std::vector<std::vector<detail::Binding>>& inputs);

  template <typename... Items>
  void add_requirement(const Expr& condition, const Items&... items) {
    requirements_.push_back({condition, {detail::to_value(items)...}});
  }

  /// For `configure`.
  template <typename T, typename... Args>
  Input<T>* add_input(const std::string& name, const Args&... args) {
    return add_port<Input<T>>(name, args...);
  }
  template <typename T, typename... Args>
  Output<T>* add_output(const std::string& name, const Args&... args) {
    return add_port<Output<T>>(name, args...);
  }

  GeneratorParam<Target> target{"target", Target()};
  GeneratorParam<bool> auto_schedule{"auto_schedule", false};

 private:
  enum class Step : uint8_t { Configure, Generate, Schedule };
  virtual void run_step(Step step) = 0;
  void run_steps(const std::vector<std::vector<detail::Binding>>* given_inputs);
  void bind_port(detail::Port& port, const std::vector<detail::Binding>* given);
  void begin_adding();

  template <typename Added, typename... Args>
  Added* add_port(const Args&... args) {
    begin_adding();
    auto port = std::make_unique<Added>(args...);
    Added* added = port.get();
    added_ports_.push_back(std::move(port));
    return added;
  }

  template <typename T>
  friend class Generator;
  AutoschedulerParams autoscheduler_;
  std::vector<std::unique_ptr<detail::Port>> added_ports_;
  std::vector<Argument> arguments_;
  std::vector<std::pair<Expr, std::vector<Expr>>> requirements_;
  bool has_run_ = false;
};

/// The base of a generator `T`, which has Inputs, Outputs and GeneratorParams as members, and the
/// methods `generate` and optionally `schedule` and `configure`.
template <typename T>
class Generator : public GeneratorBase {
 public:
  static std::unique_ptr<T> create(const GeneratorContext& context) {
    auto generator = std::make_unique<T>();
    generator->set_context(context);
    return generator;
  }

  /// Another generator, for the same target.
  template <typename Other>
  std::unique_ptr<Other> create() const {
    return context().template create<Other>();
  }
  template <typename Other, typename... Args>
  std::unique_ptr<Other> apply(const Args&... inputs) const {
    return context().template apply<Other>(inputs...);
  }

  /// Defines and schedules the outputs over these inputs: Funcs, buffers, values or vectors of
  /// them.
  template <int&... NoExplicitArguments, typename... Args>
  void apply(const Args&... inputs) {
    apply_to({bindings_of(inputs)...});
  }

 protected:
  // Only the address is wanted: the T is not yet constructed.
  __attribute__((no_sanitize("vptr"))) Generator()
      : GeneratorBase(static_cast<T*>(this), sizeof(T)) {}

 private:
  template <typename Given>
  static std::vector<detail::Binding> bindings_of(const Given& given) {
    if constexpr (std::is_base_of_v<Func, Given> || std::is_base_of_v<ImageParam, Given> ||
                  std::is_base_of_v<RawBuffer, Given>) {
      return {detail::Binding(given)};
    } else if constexpr (std::is_arithmetic_v<Given> || std::is_convertible_v<Given, Expr>) {
      return {detail::Binding(detail::to_value(given))};
    } else {
      std::vector<detail::Binding> all;
      for (const auto& element : given) all.push_back(bindings_of(element)[0]);
      return all;
    }
  }

  template <typename U>
  static auto call_configure(U& self, int) -> decltype(self.configure()) {
    self.configure();
  }
  template <typename U>
  static void call_configure(U&, long) {}
  template <typename U>
  static auto call_schedule(U& self, int) -> decltype(self.schedule()) {
    self.schedule();
  }
  template <typename U>
  static void call_schedule(U&, long) {}

  void run_step(Step step) override {
    T& self = static_cast<T&>(*this);
    if (step == Step::Configure) call_configure(self, 0);
    if (step == Step::Generate) self.generate();
    if (step == Step::Schedule) call_schedule(self, 0);
  }
};

using GeneratorFactory = std::unique_ptr<GeneratorBase> (*)(const GeneratorContext&);

/// Returns true. A name that is registered twice is refused when it is used.
bool register_generator(const char* name, GeneratorFactory factory);
std::vector<std::string> registered_generators();
std::unique_ptr<GeneratorBase> create_generator(const std::string& name,
                                                const GeneratorContext& context);
Callable create_callable_from_generator(const GeneratorContext& context, const std::string& name,
                                        const GeneratorParamsMap& values = {});
inline Callable create_callable_from_generator(const Target& target, const std::string& name,
                                               const GeneratorParamsMap& values = {}) {
  return create_callable_from_generator(GeneratorContext(target), name, values);
}

/// The command line of a generator's executable. Returns its exit status.
int generator_main(int argc, char** argv, std::ostream& errors);
int generator_main(int argc, char** argv);

}  // namespace bromide

#define BROMIDE_REGISTER_GENERATOR(Class, name)                                                 \
  [[maybe_unused]] static const bool bromide_registered_##name = ::bromide::register_generator( \
      #name,                                                                                    \
      [](const ::bromide::GeneratorContext& context)                                            \
          -> std::unique_ptr<::bromide::GeneratorBase> { return Class::create(context); });
