// Users' names and types as they appear in generated C.
#include <algorithm>
#include <set>

#include "compile/library.h"
#include "support/text.h"

namespace bromide::compile {
namespace {

/// The keywords of C and C++, and the macros that compilers and standard headers define.
constexpr std::string_view kReserved =
    " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class "
    "compl"
    " concept const const_cast consteval constexpr constinit continue co_await co_return co_yield"
    " decltype default delete do double dynamic_cast else enum errno explicit export extern false"
    " float for friend goto if inline int linux long main mutable namespace new noexcept not not_eq"
    " NULL nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast stderr stdin stdout "
    "struct"
    " switch template this thread_local throw true try typedef typeid typename typeof union unix"
    " unsigned using virtual void volatile while xor xor_eq ";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

}  // namespace

std::string c_identifier(const std::string& name) {
  std::string result = name;
  std::replace_if(
      result.begin(), result.end(), [](char c) { return !is_letter(c) && (c < '0' || c > '9'); },
      '_');
  if (result.empty() || !is_letter(result[0])) result.insert(0, "p");
  if (kReserved.find(concat(" ", result, " ")) != std::string_view::npos) result += '_';
  return result;
}

std::vector<std::string> parameter_identifiers(const rt::Bundle& bundle) {
  std::vector<std::string> names;
  std::set<std::string> taken;
  for (const rt::ArgumentInfo& argument : bundle.arguments) {
    std::string name = c_identifier(argument.name);
    // A parameter must not hide a type, or anything that the entry point calls.
    if (name.ends_with("_t") || name.starts_with("bromide_") || name == "loaded_program")
      name += '_';
    while (!taken.insert(name).second) name += '_';
    names.push_back(name);
  }
  return names;
}

std::string c_type_name(Type type) {
  if (type.is_handle()) return "void*";
  if (type.is_bool()) return "bool";
  if (type.is_float()) return type.bits() == 64 ? "double" : "float";
  return concat(type.is_uint() ? "uint" : "int", type.bits(), "_t");
}

}  // namespace bromide::compile
