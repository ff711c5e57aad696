// Bromide's language under Halide's names. See docs/from-halide.md.
#pragma once

#include <bromide/generator.h>

// Programs count on these coming with it.
#include <algorithm>
#include <array>
#include <cassert>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <sstream>
#include <unordered_map>

#include "HalideBuffer.h"

#define HALIDE_VERSION_MAJOR 21
#define HALIDE_VERSION_MINOR 0
#define HALIDE_VERSION_PATCH 0

// A third argument names a stub, which Bromide does not write.
#define HALIDE_REGISTER_GENERATOR(...) BROMIDE_REGISTER_FIRST_TWO(__VA_ARGS__, unused)
#define BROMIDE_REGISTER_FIRST_TWO(Class, name, ...) BROMIDE_REGISTER_GENERATOR(Class, name)
#define HALIDE_REGISTER_GENERATOR_ALIAS(name, original, ...)                                \
  [[maybe_unused]] static const bool bromide_registered_##name =                            \
      ::bromide::register_generator(#name, [](const ::bromide::GeneratorContext& context) { \
        auto generator = ::bromide::create_generator(#original, context);                   \
        generator->set_generatorparam_values(__VA_ARGS__);                                  \
        return generator;                                                                   \
      });

#define _halide_user_error Halide::Internal::Complaint() & std::ostringstream().flush()
#define _halide_user_assert(condition) \
  (condition) ? (void)0 : _halide_user_error << #condition " does not hold. "

namespace Halide {

using namespace bromide;

using ExternFuncArgument = bromide::detail::Anything;

inline bool exceptions_enabled() { return true; }

namespace Internal {

inline const bool kUsesHalideDefaults = bromide::detail::use_halide_defaults();

using Dimension = ParameterDimension;
using Dim = LoopDescription;
using bromide::GeneratorBase;
using bromide::Parameter;

struct Function : Func {
  using Func::Func;
};

struct Complaint {
  void operator&(std::ostream& text) const {
    throw CompileError(static_cast<std::ostringstream&>(text).str());
  }
};

inline std::string unique_name(const std::string& stem) { return stem + Var().name().substr(2); }
inline std::string unique_name(char stem) { return unique_name(std::string(1, stem)); }

template <typename T>
Expr make_const(Type type, T value) {
  return cast(type, Expr(value));
}
inline Expr make_zero(Type type) { return make_const(type, 0); }
inline Expr make_one(Type type) { return make_const(type, 1); }

// These know only about constants.
inline Expr simplify(const Expr& e) { return bromide::detail::folded(e); }
inline bool is_const(const Expr& e) { return bromide::detail::is_constant(e); }
inline std::optional<int64_t> as_const_int(const Expr& e) {
  int64_t value = 0;
  return bromide::detail::is_integer_constant(e, value) ? std::optional(value) : std::nullopt;
}
inline bool can_prove(const Expr& condition) { return as_const_int(simplify(condition)) == 1; }
inline bool is_const_zero(const Expr& e) { return is_const(e) && can_prove(e == 0); }
inline bool is_const_one(const Expr& e) { return is_const(e) && can_prove(e == 1); }

inline int generate_filter_main(int argc, char** argv) { return generator_main(argc, argv); }
inline int generate_filter_main(int argc, char** argv, std::ostream& errors) {
  return generator_main(argc, argv, errors);
}

}  // namespace Internal
}  // namespace Halide
