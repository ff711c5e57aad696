// Several outputs that are computed together, and pipelines read from text.
#pragma once

#include <bromide/func.h>

namespace bromide {

class Pipeline : public detail::Runnable {
 public:
  Pipeline() = default;
  Pipeline(const Func& output) : Pipeline(std::vector<Func>{output}) {}
  Pipeline(const std::vector<Func>& outputs);
  Pipeline(std::initializer_list<Func> outputs) : Pipeline(std::vector<Func>(outputs)) {}

  /// From a `.pipe` file, or from its text. The Funcs can be scheduled and called like any others.
  static Pipeline load(const std::string& path);
  static Pipeline parse(const std::string& text);

  bool defined() const { return state_ != nullptr; }
  std::vector<Func> outputs() const;
  /// Producers come before consumers.
  Func get_func(size_t index) const;
  /// By the name that printed schedules use.
  Func get_func(const std::string& name) const;
  /// An input or a parameter, to give it a value.
  Parameter parameter(const std::string& name) const;
  /// A call for which the condition fails is refused, with the items as the message.
  void add_requirement(const Expr& condition, const std::vector<Expr>& items);
  template <typename... Items>
  void add_requirement(const Expr& condition, const Items&... items) {
    add_requirement(condition, std::vector<Expr>{detail::to_value(items)...});
  }

 private:
  friend struct detail::Access;
  std::shared_ptr<dsl::PipelineState> pipeline_state() const override;

  std::shared_ptr<dsl::PipelineState> state_;
};

}  // namespace bromide
