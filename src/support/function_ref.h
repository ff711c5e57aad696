#pragma once

#include <type_traits>
#include <utility>

namespace bromide {

template <typename Signature>
class FunctionRef;

/// A callback that is not kept beyond the call it is passed to. Cheaper than std::function, to run
/// and to compile.
template <typename Result, typename... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <typename F, std::enable_if_t<std::is_invocable_r_v<Result, const F&, Args...>, int> = 0>
  FunctionRef(const F& callable)
      : callable_(&callable), call_([](const void* target, Args... args) -> Result {
          return (*static_cast<const F*>(target))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  const void* callable_;
  Result (*call_)(const void*, Args...);
};

}  // namespace bromide
