// What print_loop_nest shows.
#pragma once

#include <string>

namespace bromide::dsl {

/// The storage, loops and assignments in the dump of the pass build_loops, without its arithmetic.
std::string loop_outline(const std::string& dump);

}  // namespace bromide::dsl
