#include <CLI/CLI.hpp>

#include "compile/options.h"
#include "request.h"
#include "support/text.h"

namespace bromide::cli {
namespace {

constexpr const char* kFooter = R"(Examples:
  bromide run blur.pipe -i photo.jpg -o blurred.png
  bromide bench blur.pipe --target cuda
  bromide compile blur.pipe --target cuda --target cpu -o blur.bundle

'bromide COMMAND --help' explains a command. The exit status is 0, 1 for a failure, or 2 for
wrong usage. Environment: BROMIDE_TARGET, BROMIDE_CACHE_DIR, BROMIDE_DB, BROMIDE_DEBUG.)";

constexpr const char* kRunFooter =
    R"(Files: .npy, .npz, .png, .jpg, .pgm and .ppm. An .npz gives or receives every buffer by name.
An image given to a float input is scaled to 0..1, and back on writing.

Examples:
  bromide run blur.pipe -i photo.jpg -o blurred.png
  bromide run slice.pipe -i grid=grid.npy -i image=photo.png -o out.png --target opencl --check
  bromide run gain.pipe -i inputs.npz -p gain=1.5 -o results.npz
  bromide run blur.pipe -i photos/*.jpg -o blurred/)";

constexpr const char* kBenchFooter =
    R"(Inputs that are not given are made up, at the pipeline's estimated sizes or at --size.

Examples:
  bromide bench blur.pipe --check
  bromide bench blur.pipe --schedule mine.sched --size 640x480 --report times.json)";

constexpr const char* kScheduleFooter = R"(Examples:
  bromide schedule blur.pipe --target cuda > blur.sched
  bromide bench blur.pipe --target cuda --schedule blur.sched
  bromide schedule blur.pipe --html blur.html)";

constexpr const char* kCompileFooter = R"(No GPU is needed.

Examples:
  bromide compile blur.pipe --target cuda --target opencl --target cpu -o blur.bundle
  bromide compile blur.pipe --target host-cuda-cuda_capability_90 --emit source -o kernels
  bromide compile blur.pipe --emit library --function blur -o generated
  bromide compile blur.pipe --target arm-64-android-opencl --emit app -o generated)";

constexpr const char* kBackwardFooter =
    R"(It takes the pipeline's inputs and parameters, and an adjoint d_NAME for each float output. Its
outputs are the gradients, also called d_NAME.

Examples:
  bromide backward unsharp.pipe -o backward.pipe
  bromide run backward.pipe -i image=photo.png -i d_out=error.npy -o d_image=gradient.npy)";

constexpr const char* kTuneFooter =
    R"(What wins is stored, and `run`, `bench`, `schedule` and `compile` use it unasked. Ctrl-C ends
the search early, and another run goes on from the stored trials.

Examples:
  bromide tune blur.pipe --seconds 10
  bromide tune blur.pipe --remote 'ssh gpu1 bromide-run --serve' -o blur.sched
  bromide tune blur.pipe --target arm-64-android-opencl \
      --remote 'adb shell -T /data/local/tmp/bromide-run --serve')";

class CommandLine {
 public:
  CommandLine() {
    app_.footer(kFooter);
    app_.set_version_flag("--version", "bromide " BROMIDE_VERSION_TEXT);
    app_.require_subcommand(0, 1);
    app_.get_formatter()->column_width(28);
    add(app_, "devices", "List the devices and their limits", list_devices);

    CLI::App& run = add(app_, "run", "Run a pipeline on files", run_pipeline);
    add_call_options(run.footer(kRunFooter));
    const auto keep = [this](const CLI::results_t& given) {
      request_.more_inputs = given;
      return true;
    };
    run.add_option("FILES", CLI::callback_t(keep), "More files for the last -i, with -o FOLDER/")
        ->type_name("")
        ->expected(1, -1)
        ->allow_extra_args()
        ->take_all();
    text(run, "--format", request_.format, "EXT",
         "Of the files in -o FOLDER/ (default: each input's)");

    CLI::App& bench = add(app_, "bench", "Time a pipeline, per kernel and in all", bench_pipeline);
    add_call_options(bench.footer(kBenchFooter));
    bench.add_option("--seconds", request_.seconds, "How long to measure (default 0.5)")
        ->type_name("N");

    CLI::App& schedule =
        add(app_, "schedule", "Print a pipeline's schedule as a .sched file", print_schedule);
    add_compiler_options(schedule.footer(kScheduleFooter), "A .pipe or .onnx file");
    text(schedule, "-o,--output", request_.output, "FILE", "Write it here instead");
    text(schedule, "--html", request_.html, "FILE",
         "Also draw it, with its kernels, on a web page");

    CLI::App& compile = add(app_, "compile", "Compile a pipeline ahead of time", compile_pipeline);
    add_compiler_options(compile.footer(kCompileFooter), "A .pipe or .onnx file");
    text(compile, "-o,--output", request_.output, "PATH", "The bundle, or the folder for --emit")
        ->required();
    text(compile, "--emit", request_.emit, "KIND", "bundle (default), source, library or app");
    text(compile, "--function", request_.function, "NAME", "The library's entry point");

    add_backward();
    add_checks();
    add_tune();
    add_records();

    CLI::App& inspect = add(app_, "inspect", "Show what a bundle holds", inspect_bundle);
    text(inspect, "BUNDLE", request_.pipeline, "", "A .bundle file")->required();

    CLI::App& cache = *app_.add_subcommand("cache", "Show or empty the kernel cache");
    cache.require_subcommand(1);
    add(cache, "info", "Show its folder and size", print_cache_info);
    add(cache, "clear", "Remove its entries", empty_cache);
  }

  std::optional<Request> parse(int argc, char** argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& done) {
      app_.exit(done);
      return std::nullopt;
    } catch (const CLI::ParseError& error) {
      const std::vector<CLI::App*> chosen = app_.get_subcommands();
      const std::string command = chosen.empty() ? "" : chosen[0]->get_name() + " ";
      throw UsageError(concat(error.what(), ". See 'bromide ", command, "--help'."));
    }
    if (request_.command == nullptr) throw UsageError("a command is needed.\n\n" + app_.help());
    return request_;
  }

 private:
  CLI::App& add(CLI::App& parent, const char* name, const char* help,
                void (*command)(const Request&)) {
    return *parent.add_subcommand(name, help)->footer("")->callback([this, command] {
      request_.command = command;
    });
  }

  static CLI::Option* text(CLI::App& app, const char* flags, std::string& value, const char* kind,
                           const std::string& help) {
    return app.add_option(flags, value, help)->type_name(kind);
  }

  // Each use takes one value, as it is: CLI11's own lists would split "[a,b]".
  static void repeated(CLI::App& app, const char* flags, std::vector<std::string>& values,
                       const char* kind, const std::string& help) {
    const auto keep = [&values](const CLI::results_t& given) {
      values = given;
      return true;
    };
    app.add_option(flags, CLI::callback_t(keep), help)->type_name(kind)->take_all();
  }

  void add_backward() {
    CLI::App& app =
        add(app_, "backward", "Print the pipeline that computes the gradients", print_backward);
    text(*app.footer(kBackwardFooter), "PIPELINE", request_.pipeline, "", "A .pipe or .onnx file")
        ->required();
    repeated(app, "--of", request_.gradients_of, "NAME",
             "An input or parameter whose gradient is wanted (default: every float one)");
    text(app, "-o,--output", request_.output, "FILE",
         "Write it here instead, with large constants beside it");
    repeated(app, "--dim", request_.dims, "NAME=N", "Fix a symbolic size of an .onnx model");
    repeated(app, "--estimate", request_.estimates, "NAME=N", "The usual value of a size");
  }

  void add_checks() {
    CLI::App& inputs =
        add(app_, "inputs", "Write a pipeline's inputs for bromide-run", write_inputs);
    text(inputs, "-o,--output", request_.output, "FOLDER", "It gets 0.npy, 1.npy and so on")
        ->required();
    text(inputs, "--size", request_.size, "WxH", "Of the largest input that is made up");
    CLI::App& check =
        add(app_, "check", "Compare results from elsewhere with the reference's", check_files);
    repeated(check, "-o,--output", request_.outputs, "[NAME=]FILE",
             "A result, as an .npy file; unnamed ones go in order");
    repeated(check, "-p,--param", request_.params, "NAME=VALUE", "A parameter");
    text(check, "--precision", request_.precision, "LEVEL", "What the results were compiled with");
    for (CLI::App* app : {&inputs, &check}) {
      text(*app, "PIPELINE", request_.pipeline, "", "A .pipe or .onnx file")->required();
      repeated(*app, "-i,--input", request_.inputs, "[NAME=]FILE",
               "An input; unnamed ones go in order");
      repeated(*app, "--dim", request_.dims, "NAME=N", "Fix a symbolic size of an .onnx model");
      repeated(*app, "--estimate", request_.estimates, "NAME=N", "The usual value of a size");
    }
  }

  void add_tune() {
    CLI::App& tune = add(app_, "tune", "Search for a faster schedule by measuring", tune_pipeline);
    tune.add_option("--seconds", request_.tuning_seconds, "The time for everything (default 30)")
        ->type_name("N");
    repeated(tune, "--remote", request_.remotes, "COMMAND",
             "Measure through this command, which runs bromide-run --serve; it may repeat");
    text(tune, "-o,--output", request_.output, "FILE", "Also write the winner as a .sched file");
    text(tune, "--strategy", request_.strategy, "NAME", "default, annealing, genetic or random");
    tune.add_option("--seed", request_.seed, "Of the search")->type_name("N");
    tune.add_option("--trials", request_.trials, "End the search after this many")->type_name("N");
    tune.add_option("--trial-seconds", request_.trial_seconds,
                    "When a candidate counts as hung (default: from the first one's time)")
        ->type_name("N");
    repeated(tune, "-i,--input", request_.inputs, "[NAME=]FILE", "An input; others are made up");
    repeated(tune, "-p,--param", request_.params, "NAME=VALUE", "A parameter");
    text(tune, "--size", request_.size, "WxH", "The sizes that the pipeline has no estimates for");
    add_compiler_options(tune.footer(kTuneFooter), "A .pipe or .onnx file");
  }

  void add_records() {
    CLI::App& records = *app_.add_subcommand("records", "Show, share or learn from tuning records");
    records.require_subcommand(1)->footer("");
    CLI::App& list = add(records, "list", "Show what has been tuned", list_records);
    CLI::App& out = add(records, "export", "Print the records as JSON Lines", export_records);
    text(out, "-o,--output", request_.output, "FILE", "Write them here instead");
    out.add_flag("--winners", request_.winners_only, "Leave out the other trials");
    CLI::App& in = add(records, "import", "Add records from JSON Lines", import_records);
    const auto keep = [this](const CLI::results_t& given) {
      request_.inputs = given;
      return true;
    };
    in.add_option("FILES", CLI::callback_t(keep), "By default, standard input")
        ->type_name("")
        ->expected(1, -1)
        ->allow_extra_args()
        ->take_all();
    CLI::App& train =
        add(records, "train", "Learn a correction to the cost model", train_on_records);
    for (CLI::App* app : {&records, &list, &out, &in, &train}) add_database_option(*app);
  }

  void add_database_option(CLI::App& app) {
    text(app, "--db", request_.database, "FILE",
         "The tuning records, or off (default: BROMIDE_DB)");
  }

  void add_compiler_options(CLI::App* app, const char* pipeline_help) {
    text(*app, "PIPELINE", request_.pipeline, "", pipeline_help)->required();
    repeated(*app, "--target", request_.targets, "TARGET",
             "auto (default), cpu, cuda, opencl, reference, or a Halide target string");
    text(*app, "--schedule", request_.schedule, "HOW",
         "auto: discard the directives; fill: keep them and choose the rest; or a .sched file");
    text(*app, "--autoscheduler", request_.autoscheduler, "NAME",
         "bromide (default), root, or the path of a plug-in");
    repeated(*app, "--autoscheduler-option", request_.autoscheduler_options, "NAME=VALUE",
             "An option of that autoscheduler");
    text(*app, "--precision", request_.precision, "LEVEL", "strict, default, tf32 or f16");
    repeated(*app, "--dim", request_.dims, "NAME=N", "Fix a symbolic size of an .onnx model");
    repeated(*app, "--estimate", request_.estimates, "NAME=N",
             "The usual value of a size, to schedule for; other values still work");
    add_database_option(*app);
    text(*app, "--report", request_.report, "FILE", "Write the device, counts and times as JSON");
    repeated(*app, "--dump", request_.dumps, "PASS",
             concat("Print the program to standard error after a pass: all, ",
                    join(compile::dump_names(), ", ")));
  }

  void add_call_options(CLI::App* app) {
    repeated(*app, "-i,--input", request_.inputs, "[NAME=]FILE",
             "An input; unnamed ones go in order");
    repeated(*app, "-p,--param", request_.params, "NAME=VALUE", "A parameter");
    repeated(*app, "-o,--output", request_.outputs, "[NAME=]FILE",
             "An output; unnamed ones go in order");
    text(*app, "--size", request_.size, "WxH", "The sizes that the pipeline leaves to its caller");
    app->add_flag("--check", request_.check, "Compare the results with the reference evaluator's");
    app->add_flag("--profile", request_.profile, "Show where the time to the first result went");
    text(*app, "--pre-compiled", request_.precompiled, "FILE",
         "Keep the device's own binaries here: made on the first run, loaded afterwards");
    text(*app, "--device-memory", request_.device_memory, "SIZE",
         "Use at most this much, such as 64M; larger images run in strips");
    text(*app, "--trace", request_.trace, "FILE", "Write a timeline as JSON, which Perfetto opens");
    add_compiler_options(app, "A .pipe, .onnx or .bundle file");
  }

  CLI::App app_{"Bromide compiles and runs image pipelines on CUDA, OpenCL and the CPU.",
                "bromide"};
  Request request_;
};

}  // namespace

std::optional<Request> parse_command_line(int argc, char** argv) {
  return CommandLine().parse(argc, argv);
}

}  // namespace bromide::cli
