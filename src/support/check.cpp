#include "support/check.h"

#include "support/text.h"

namespace bromide {

void internal_error(std::string_view what, const char* file, int line) {
  const std::string_view path = file;
  throw InternalError(concat("internal error at ", path.substr(path.rfind('/') + 1), ":", line,
                             ": ", what, ". This is a bug in Bromide; please report it."));
}

}  // namespace bromide
