#include "frontend/dsl/halide_entry.h"

#include <cstring>

#include "frontend/dsl/schedule_source.h"
#include "frontend/text/constants.h"

namespace bromide::dsl {
namespace {

// The layout is that of compat/HalideRuntime.h, which a library must be built without.
constexpr std::string_view kSupport = R"(
#include <stdio.h>

struct halide_buffer_t {
  uint64_t device;
  const void* device_interface;
  uint8_t* host;
  uint64_t flags;
  struct { uint8_t code, bits; uint16_t lanes; } type;
  int32_t dimensions;
  struct { int32_t min, extent, stride; uint32_t flags; }* dim;
  bromide_buffer* handle;
};

typedef struct {
  bromide_view view;
  bromide_dimension dimensions[16];
} bromide_entry_view;

static const char* bromide_entry_pass(const struct halide_buffer_t* buffer,
                                      bromide_entry_view* room, bromide_argument* argument) {
  if (!buffer) return "a buffer argument is a null pointer";
  if (buffer->handle) {
    *argument = bromide_pass_buffer(buffer->handle);
    return 0;
  }
  if (!buffer->host) return "a buffer has no host memory, and bounds queries are not supported";
  if (buffer->dimensions < 0 || buffer->dimensions > 16) return "a buffer has too many dimensions";
  for (int i = 0; i < buffer->dimensions; ++i) {
    room->dimensions[i].min = buffer->dim[i].min;
    room->dimensions[i].extent = buffer->dim[i].extent;
    room->dimensions[i].stride = buffer->dim[i].stride;
  }
  room->view.data = buffer->host;
  room->view.type.code = buffer->type.code;
  room->view.type.bits = buffer->type.bits;
  room->view.rank = buffer->dimensions;
  room->view.dimensions = room->dimensions;
  room->view.memory = BROMIDE_CPU;
  *argument = bromide_pass_view(&room->view);
  return 0;
}
)";

constexpr std::string_view kMetadataTypes = R"(
typedef struct {
  const char* name;
  int32_t kind, dimensions;
  struct { uint8_t code, bits; uint16_t lanes; } type;
  const void *preset, *lowest, *highest, *estimate;
  const int64_t* const* estimates;
} bromide_entry_argument;

struct halide_filter_metadata_t {
  int32_t version, count;
  const bromide_entry_argument* arguments;
  const char *target, *name;
};
)";

// A pointer to the bytes of a constant, in the low end of a word.
std::string pointer_to(const ir::Expr& e) {
  if (!e || e.op() != ir::Op::Const) return "0";
  std::string bytes;
  text::append_element(bytes, e);
  uint64_t word = 0;
  std::memcpy(&word, bytes.data(), bytes.size());
  return concat("&(const uint64_t){", word, "ull}");
}

std::string metadata_of(const rt::ArgumentInfo& argument, const ir::Pipeline& pipeline) {
  using Kind = rt::ArgumentInfo::Kind;
  const int kind = argument.kind == Kind::Scalar ? 0 : argument.kind == Kind::Input ? 1 : 2;
  const ir::Param* param = kind == 0 ? pipeline.find_param(argument.name) : nullptr;
  const ir::Param limits = param != nullptr ? *param : ir::Param();
  const std::string estimates = join(argument.estimated_extents, ", ", [](int extent) {
    return concat("&(const int64_t){0}, &(const int64_t){", extent, "}");
  });
  return concat("{", c_literal(argument.name), ", ", kind, ", ", argument.rank, ", {",
                static_cast<int>(argument.type.code()), ", ", argument.type.bits(), ", 1}, ",
                pointer_to(limits.default_value), ", ", pointer_to(limits.lowest), ", ",
                pointer_to(limits.highest), ", ", pointer_to(limits.estimate), ", ",
                estimates.empty() ? "0" : concat("(const int64_t* const[]){", estimates, "}"), "}");
}

}  // namespace

compile::LibraryOptions halide_entry(const rt::Bundle& bundle, const Frozen& frozen,
                                     const std::string& function) {
  const std::vector<std::string> names = compile::parameter_identifiers(bundle);
  std::vector<size_t> order = frozen.signature;
  for (size_t i = frozen.arguments.size(); i < names.size(); ++i) order.push_back(i);

  // The definition numbers its parameters, so that users' names cannot meet its own.
  std::vector<std::string> declared, defined, unpacked, described;
  std::string body;
  for (const size_t i : order) {
    const bool is_scalar = i < frozen.arguments.size() && !frozen.arguments[i]->is_buffer;
    const Type scalar = is_scalar ? frozen.arguments[i]->type : Type();
    const std::string type = is_scalar ? compile::c_type_name(scalar) : "struct halide_buffer_t*";
    declared.push_back(concat(type, " ", names[i]));
    defined.push_back(concat(type, " a", i));
    unpacked.push_back(
        concat(is_scalar ? concat("*(", type, "*)") : "", "argv[", unpacked.size(), "]"));
    described.push_back(metadata_of(bundle.arguments[i], frozen.pipeline));
    if (is_scalar) {
      const char* kind = scalar.is_float() ? "real" : scalar.is_int() ? "int" : "uint";
      body += concat("  arguments[", i, "] = bromide_pass_", kind, "(a", i, ");\n");
    } else {
      body += concat("  if (!error) error = bromide_entry_pass(a", i, ", &views[", i,
                     "], &arguments[", i, "]);\n");
    }
  }
  compile::LibraryOptions options{.function = function, .entry_suffixes = {"_argv", "_metadata"}};
  options.entry_includes =
      "#include <stdbool.h>\n#include <stdint.h>\n\nstruct halide_buffer_t;\nstruct "
      "halide_filter_metadata_t;\n";
  options.entry_declaration =
      concat("int ", function, "(", join(declared, ", "), ");\n",
             "\n/* The same, with a pointer to each argument; and their descriptions (see "
             "HalideRuntime.h). */\n",
             "int ", function, "_argv(void** argv);\nconst struct halide_filter_metadata_t* ",
             function, "_metadata(void);\n");
  options.entry_source =
      concat("#include <stdbool.h>", kSupport, "\nint ", function, "(", join(defined, ", "),
             ") {\n", "  bromide_entry_view views[", names.size(),
             "];\n  bromide_argument arguments[", names.size(), "];\n",
             "  bromide_program* program = loaded_program();\n  const char* error = program ? 0 : "
             "bromide_last_error();\n",
             body, "  if (!error && bromide_run(program, arguments, ", names.size(),
             ")) error = bromide_last_error();\n",
             "  if (error) fprintf(stderr, \"%s: %s\\n\", __func__, error);\n  return error ? -1 : "
             "0;\n}\n");
  options.entry_source +=
      concat("\nint ", function, "_argv(void** argv) { return ", function, "(",
             join(unpacked, ", "), "); }\n", kMetadataTypes,
             "\nstatic const bromide_entry_argument bromide_entry_arguments[] = {\n",
             join(described, ",\n"), "};\n\nconst struct halide_filter_metadata_t* ", function,
             "_metadata(void) {\n", "  static const struct halide_filter_metadata_t all = {1, ",
             order.size(), ", bromide_entry_arguments, ", c_literal(bundle.targets.at(0).target),
             ", ", c_literal(function), "};\n  return &all;\n}\n");
  return options;
}

}  // namespace bromide::dsl
