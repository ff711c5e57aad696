#include <bromide/generator.h>

#include <algorithm>
#include <iostream>

#include "frontend/rules/messages.h"
#include "support/files.h"

namespace bromide {
namespace {

using rules::quote;
using File = OutputFileType;

constexpr std::string_view kUsage =
    R"(Usage: GENERATOR [-g NAME] [-f FUNCTION] [-n FILE_STEM] -o FOLDER [-e OUTPUTS] target=TARGET
                 [autoscheduler=Bromide] [PARAMETER=VALUE]...

  -g  The generator to run, if this program has several.
  -f  The name of the compiled function; by default the generator's.
  -n  The name of the files, without extension; by default the function's.
  -e  What to write, with commas between: static_library, object, c_header, bundle, pipe,
      schedule, schedule_header, stmt, stmt_html. The default is static_library,c_header.
  -p  Autoscheduler plug-ins to load, with commas between.
  -r  Writes an empty library of this name, for builds that link Halide's runtime separately.

  target=  One target, or several with commas between: host, host-cuda, arm-64-android-opencl.
)";

struct OutputKind {
  std::string_view name, short_name, extension;
  File kind;
};
constexpr OutputKind kOutputs[] = {
    {"static_library", "a", ".a", File::static_library},
    {"object", "o", ".o", File::object},
    {"c_header", "h", ".h", File::c_header},
    {"bundle", "bundle", ".bundle", File::bundle},
    {"pipe", "pipe", ".pipe", File::pipe},
    {"schedule", "sched", ".sched", File::schedule},
    {"schedule_header", "schedule.h", ".schedule.h", File::schedule_header},
    {"stmt", "stmt", ".stmt", File::stmt},
    {"stmt_html", "html", ".stmt.html", File::stmt_html}};
// Makefiles ask for these by habit, and programs do not need them.
constexpr std::string_view kSkippedOutputs[] = {
    "assembly",    "bitcode",       "compiler_log",  "conceptual_stmt", "conceptual_stmt_html",
    "device_code", "featurization", "llvm_assembly", "registration"};

class UsageError : public Error {
 public:
  using Error::Error;
};

std::vector<std::string> split_at_commas(const std::string& text) {
  std::vector<std::string> parts;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    if (end > start) parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

struct Request {
  std::map<char, std::string> flags;
  GeneratorParamsMap values;
  std::vector<Target> targets;

  std::string flag(char letter, const std::string& otherwise) const {
    const auto found = flags.find(letter);
    return found == flags.end() || found->second.empty() ? otherwise : found->second;
  }
};

Request parse_request(const std::vector<std::string>& words) {
  Request request;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const size_t equals = word.find('=');
    // -d, -t and -v steer Halide's own compiler.
    if (word.size() == 2 && word[0] == '-' &&
        std::string_view("gfnoerspdtv").find(word[1]) != std::string_view::npos) {
      if (++i == words.size()) throw UsageError(concat(word, " needs a value."));
      request.flags[word[1]] = words[i];
    } else if (equals != std::string::npos && equals > 0 && word[0] != '-') {
      request.values[word.substr(0, equals)] = word.substr(equals + 1);
    } else {
      throw UsageError(concat(quote(word), " is neither an option nor PARAMETER=VALUE."));
    }
  }
  if (request.flag('o', "").empty()) throw UsageError("name the folder to write into with -o.");
  for (const std::string& target : split_at_commas(request.values["target"]))
    request.targets.emplace_back(target);
  if (request.targets.empty()) throw UsageError("name a target, as in target=host.");
  request.values.erase("target");
  if (request.flags.contains('s')) request.values["autoscheduler"] = request.flags['s'];
  return request;
}

std::map<File, std::string> files_for(const Request& request, const std::string& prefix,
                                      std::ostream& errors) {
  std::map<File, std::string> files;
  for (const std::string& name : split_at_commas(request.flag('e', "static_library,c_header"))) {
    const auto* output = std::ranges::find_if(kOutputs, [&](const OutputKind& kind) {
      return kind.name == name || kind.short_name == name;
    });
    if (output != std::end(kOutputs)) {
      files[output->kind] = concat(prefix, output->extension);
    } else if (std::ranges::count(kSkippedOutputs, name) != 0) {
      errors << "warning: the output " << quote(name) << " is not supported and is left out.\n";
    } else {
      throw UsageError(concat("the output ", quote(name), " is not supported."));
    }
  }
  return files;
}

std::unique_ptr<GeneratorBase> instantiate(const Request& request, const std::string& name,
                                           const Target& target) {
  std::unique_ptr<GeneratorBase> generator = create_generator(name, GeneratorContext(target));
  generator->set_generatorparam_values(request.values);
  return generator;
}

void generate(const Request& request, std::ostream& errors) {
  const std::string folder = request.flag('o', "");
  if (const std::string runtime = request.flag('r', ""); !runtime.empty()) {
    make_folders(folder);
    write_file_atomically(join_path(folder, runtime + ".a"), "!<arch>\n");
    if (!request.flags.contains('g')) return;
  }
  for (const std::string& plugin : split_at_commas(request.flag('p', ""))) load_plugin(plugin);
  const std::vector<std::string> names = registered_generators();
  const std::string name = request.flag('g', names.size() == 1 ? names[0] : "");
  if (name.empty())
    throw UsageError(concat("choose a generator with -g: ", join(names, ", "), "."));
  const std::string function = request.flag('f', name);
  const auto files = files_for(request, join_path(folder, request.flag('n', function)), errors);

  const auto generator = instantiate(request, name, request.targets[0]);
  const Pipeline pipeline = generator->build_pipeline();
  for (size_t i = 1; i < request.targets.size(); ++i) {
    if (instantiate(request, name, request.targets[i])->build_pipeline().to_text() ==
        pipeline.to_text())
      continue;
    errors << "warning: " << quote(name)
           << " differs between the targets. All get what it makes for " << request.targets[0]
           << ".\n";
    break;
  }
  const Module module =
      pipeline.compile_to_module(generator->arguments(), function, request.targets);
  make_folders(folder);
  module.compile(files);
}

}  // namespace

int generator_main(int argc, char** argv, std::ostream& errors) {
  const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
  if (words.size() == 1 && (words[0] == "--help" || words[0] == "-h")) {
    std::cout << kUsage << "\nGenerators: " << join(registered_generators(), ", ") << "\n";
    return 0;
  }
  try {
    generate(parse_request(words), errors);
    return 0;
  } catch (const UsageError& error) {
    errors << "error: " << error.what() << "\n\n" << kUsage;
    return 2;
  } catch (const std::exception& error) {
    errors << "error: " << error.what() << "\n";
    return 1;
  }
}

int generator_main(int argc, char** argv) { return generator_main(argc, argv, std::cerr); }

}  // namespace bromide
