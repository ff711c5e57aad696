#include "tune/session/subject.h"

#include <bit>

namespace bromide::tune {

using Role = wire::Argument::Role;

wire::Argument argument_of(const RawBuffer& buffer, Role role, bool with_data) {
  wire::Argument argument{.role = role, .type = buffer.type()};
  for (const Dimension& dim : buffer.shape()) {
    argument.mins.push_back(dim.min);
    argument.extents.push_back(dim.extent);
  }
  const std::vector<int> order = buffer.storage_order();
  argument.order.assign(order.begin(), order.end());
  if (!with_data || buffer.number_of_elements() == 0) return argument;
  const RawBuffer dense = buffer.copy(order);
  argument.data.assign(static_cast<const char*>(dense.host()), dense.size_in_bytes());
  return argument;
}

wire::Argument argument_of(const CallArgument& scalar) {
  switch (scalar.kind()) {
    case CallArgument::Kind::Signed: return {.role = Role::Signed, .bits = scalar.integer()};
    case CallArgument::Kind::Unsigned: return {.role = Role::Unsigned, .bits = scalar.integer()};
    case CallArgument::Kind::Real:
      return {.role = Role::Real, .bits = std::bit_cast<int64_t>(scalar.real())};
    default: return {};
  }
}

}  // namespace bromide::tune
