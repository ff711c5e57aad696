#include "flags.h"

#include <getopt.h>

#include <charconv>

#include "support/byte_count.h"
#include "support/text.h"

namespace bromide::runner {

const char* const kUsage = R"(Runs a compiled Bromide pipeline, without the compiler.

Usage: bromide-run --model=FILE.bundle [options]
       bromide-run --devices | --serve

  --model=FILE          The bundle, from `bromide compile`.
  --device=NAME         auto (the default), cuda, opencl or cpu.
  --input=[NAME=]FILE   An .npy file, or an .npz file with arrays by name. It may repeat.
                        Without any, the inputs are random and of the estimated sizes.
  --param=NAME=VALUE    A scalar parameter. It may repeat.
  --output=[NAME=]FILE  An .npy file, or an .npz file for all outputs. It may repeat.
  --size=WxH...         The outputs' extents, where the pipeline leaves them to its caller.
  --dump-meta           List the parameters.
  --pre-compiled=FILE   Load OpenCL programs from FILE, or build them and create it.
  --cpu-first           Answer from the bundle's CPU code until the GPU is ready.
  --device-memory=SIZE  Use at most this much, such as 64M; larger images run in strips.
  --launch-limit=N      Issue OpenCL launches in parts of at most N threads.
  --trace=FILE          Write a timeline of the first call as JSON, which Perfetto opens.
  --profile             Show where start-up went, and time further runs.
  --dry-run=N           With --profile: runs before the timed ones (10).
  --run-count=N         With --profile: timed runs (50).
  --zero-copy           With --profile: keep the data on the device between runs.
  --devices             List this machine's devices, each with the target to compile for.
  --serve               Measure for `bromide tune --remote`, on standard input and output.
  --help, --version

Exit status: 0, 1 for a failure, 2 for wrong usage.
)";

namespace {

int64_t parse_memory(std::string_view text) {
  const uint64_t bytes = parse_bytes(text).value_or(0);
  if (bytes == 0)
    throw UsageError(concat("--device-memory takes a size such as 64M, not '", text, "'"));
  return static_cast<int64_t>(bytes);
}

int parse_count(std::string_view text, int least, const char* flag) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || value < least) {
    throw UsageError(concat(flag, " needs a whole number from ", least, " up, not '", text, "'"));
  }
  return value;
}

std::vector<int> parse_size(std::string_view text) {
  std::vector<int> extents;
  for (size_t cut = 0; cut != text.npos; text.remove_prefix(cut + 1)) {
    cut = text.find('x');
    extents.push_back(parse_count(text.substr(0, cut), 0, "each extent of --size"));
  }
  return extents;
}

std::optional<Backend> parse_device(std::string_view name) {
  if (name == "auto") return std::nullopt;
  if (name == "llvm") return Backend::Cpu;  // rtvm's name for it
  for (const Backend backend : {Backend::Cpu, Backend::Cuda, Backend::OpenCL}) {
    if (name == backend_name(backend)) return backend;
  }
  throw UsageError(concat("--device is auto, cuda, opencl or cpu, not '", name, "'"));
}

}  // namespace

Flags parse_flags(int argc, char** argv) {
  static const option kOptions[] = {{"model", required_argument, nullptr, 'm'},
                                    {"device", required_argument, nullptr, 'd'},
                                    {"input", required_argument, nullptr, 'i'},
                                    {"param", required_argument, nullptr, 'p'},
                                    {"output", required_argument, nullptr, 'o'},
                                    {"size", required_argument, nullptr, 's'},
                                    {"pre-compiled", required_argument, nullptr, 'c'},
                                    {"dry-run", required_argument, nullptr, 'w'},
                                    {"run-count", required_argument, nullptr, 'n'},
                                    {"device-memory", required_argument, nullptr, 'D'},
                                    {"launch-limit", required_argument, nullptr, 'L'},
                                    {"trace", required_argument, nullptr, 'T'},
                                    {"dump-meta", no_argument, nullptr, 'M'},
                                    {"cpu-first", no_argument, nullptr, 'C'},
                                    {"profile", no_argument, nullptr, 'P'},
                                    {"zero-copy", no_argument, nullptr, 'Z'},
                                    {"devices", no_argument, nullptr, 'l'},
                                    {"serve", no_argument, nullptr, 'S'},
                                    {"help", no_argument, nullptr, 'h'},
                                    {"version", no_argument, nullptr, 'V'},
                                    {}};
  Flags flags;
  for (int letter = 0; (letter = getopt_long(argc, argv, ":hi:p:o:", kOptions, nullptr)) != -1;) {
    switch (letter) {
      case 'm': flags.model = optarg; break;
      case 'd': flags.backend = parse_device(optarg); break;
      case 'i': flags.inputs.emplace_back(optarg); break;
      case 'p': flags.parameters.emplace_back(optarg); break;
      case 'o': flags.outputs.emplace_back(optarg); break;
      case 's': flags.size = parse_size(optarg); break;
      case 'c': flags.precompiled = optarg; break;
      case 'w': flags.dry_runs = parse_count(optarg, 0, "--dry-run"); break;
      case 'n': flags.runs = parse_count(optarg, 1, "--run-count"); break;
      case 'D': flags.device_memory = parse_memory(optarg); break;
      case 'L': flags.launch_limit = parse_count(optarg, 1, "--launch-limit"); break;
      case 'T': flags.trace = optarg; break;
      case 'M': flags.dump_meta = true; break;
      case 'C': flags.cpu_first = true; break;
      case 'P': flags.profile = true; break;
      case 'Z': flags.zero_copy = true; break;
      case 'l': flags.lists_devices = true; break;
      case 'S': flags.serve = true; break;
      case 'h': flags.help = true; break;
      case 'V': flags.version = true; break;
      case ':': throw UsageError(concat(argv[optind - 1], " needs a value"));
      default: throw UsageError(concat("there is no option '", argv[optind - 1], "'"));
    }
  }
  if (optind < argc) throw UsageError(concat("'", argv[optind], "' belongs to no option"));
  if (flags.serve && argc > 2)
    throw UsageError("--serve takes no other option; the tuner chooses the device");
  if (flags.model.empty() && !flags.lists_devices && !flags.serve && !flags.help && !flags.version)
    throw UsageError("--model is needed");
  return flags;
}

}  // namespace bromide::runner
