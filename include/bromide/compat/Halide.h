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
#include <set>
#include <sstream>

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

namespace Halide {

using namespace bromide;

inline bool exceptions_enabled() { return true; }

namespace Internal {

inline const bool kUsesHalideDefaults = bromide::detail::use_halide_defaults();

using Dimension = ParameterDimension;
using Dim = LoopDescription;
using bromide::GeneratorBase;
using bromide::Parameter;

inline int generate_filter_main(int argc, char** argv) { return generator_main(argc, argv); }
inline int generate_filter_main(int argc, char** argv, std::ostream& errors) {
  return generator_main(argc, argv, errors);
}

}  // namespace Internal
}  // namespace Halide
