#include "batch.h"

#include <bromide/memory.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <thread>

#include "check.h"
#include "io/arrays/npy.h"
#include "io/images/image.h"
#include "runner.h"
#include "runtime/trace.h"
#include "settings.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide::cli {
namespace {

using Kind = ProgramParameter::Kind;

/// Each holds a decoded input and its results.
constexpr int kMostThreads = 16;

bool is_folder(const std::string& path) {
  const auto status = file_status(path);
  return status && status->is_folder;
}

bool is_data_path(const std::string& path) {
  return io::is_image_path(path) || io::extension_of(path) == ".npy" ||
         io::extension_of(path) == ".npz";
}

struct Item {
  std::string option;  // as for `-i`
  std::string path;
  std::vector<std::string> results;  // a path for each output, or one for an archive
};

/// Each thread takes a file from decoding to encoding, so one's calls and copies overlap the
/// others' work.
class Batch {
 public:
  explicit Batch(const Request& request)
      : request_(request),
        size_(size_of(request)),
        runner_(request, progress_),
        shared_(runner_.parameters(), runner_.pipeline()) {
    Request common;
    sort_inputs(common.inputs);
    name_results();
    bind_inputs(shared_, common);
  }

  void run() {
    make_folders(folder());
    {
      // One more than the cores keeps them busy while a call is waited for.
      const size_t count =
          std::min<size_t>(items_.size(), std::min(usable_cores() + 1, kMostThreads));
      std::vector<std::jthread> helpers;
      while (helpers.size() + 1 < count) helpers.emplace_back([this] { work(); });
      work();
    }
    progress_.show("");
    if (failure_) std::rethrow_exception(failure_);
    if (request_.check)
      print(concat("Check passed: ", checked_.load(), " elements of ", items_.size(),
                   " files agree with the reference.\n"));
    if (request_.profile && runner_.program().defined()) print(runner_.program().profile());
    runner_.write_records(files_, nullptr);
    flush_output();
    files_.commit();
  }

 private:
  const std::string& folder() const { return request_.outputs[0]; }

  /// The files of the batch are those of a name that repeats or is given a folder, or else those
  /// without a name. The rest serve every call.
  void sort_inputs(std::vector<std::string>& common) {
    std::vector<FileOption> options;
    for (const std::string& text : request_.inputs)
      options.emplace_back(shared_, Kind::Input, text);
    for (const std::string& path : request_.more_inputs) {
      options.emplace_back(shared_, Kind::Input, "").path = path;
      if (options.size() > 1) options.back().argument = options[options.size() - 2].argument;
    }
    std::map<const Argument*, int> files;
    for (const FileOption& option : options)
      files[option.argument] += is_folder(option.path) ? 2 : 1;
    const Argument* varying =
        files.contains(nullptr) || options.empty() ? nullptr : options.back().argument;
    for (const auto& [argument, count] : files) {
      if (argument == nullptr || count < 2) continue;
      if (varying != argument && files.at(varying) > 1) {
        throw UsageError("only one input can have many files; the others serve every call.");
      }
      varying = argument;
    }
    const bool has_plain_files =
        std::any_of(options.begin(), options.end(), [](const FileOption& option) {
          return option.argument == nullptr && !option.is_archive();
        });
    for (const FileOption& option : options) {
      const auto text = [&](const std::string& path) {
        return concat(option.argument != nullptr ? option.argument->parameter.name + "="
                      : path.starts_with('/')    ? ""
                                                 : "./",
                      path);
      };
      if (option.argument != varying ||
          (varying == nullptr && has_plain_files && option.is_archive())) {
        common.push_back(text(option.path));
      } else if (!is_folder(option.path)) {
        items_.push_back({text(option.path), option.path});
      } else {
        for (const std::string& name : list_folder(option.path)) {
          const std::string path = join_path(option.path, name);
          if (is_data_path(name) && !name.starts_with('.') && !is_folder(path))
            items_.push_back({text(path), path});
        }
      }
    }
    if (items_.empty())
      throw UsageError(
          "an output folder needs input files. Give -i the files, or a folder that has some.");
  }

  void name_results() {
    const std::vector<Argument*> outputs = shared_.all(Kind::Output);
    if (!request_.format.empty() && !is_data_path("result." + request_.format)) {
      throw UsageError(
          concat("--format is png, jpg, pgm, ppm, npy or npz, not '", request_.format, "'."));
    }
    std::map<std::string, std::string> owners;  // by the file's real path
    for (const Item& item : items_) owners[real_path(item.path)];
    for (Item& item : items_) {
      const std::string name = file_name_of(item.path), stem = name.substr(0, name.rfind('.'));
      const std::string extension = !request_.format.empty() ? "." + request_.format
                                    : is_data_path(name)     ? name.substr(stem.size())
                                                             : ".npy";
      const bool is_one_file = outputs.size() == 1 || io::extension_of(stem + extension) == ".npz";
      for (size_t i = 0; i < (is_one_file ? 1 : outputs.size()); ++i) {
        std::string output = is_one_file ? "" : "." + outputs[i]->parameter.name;
        std::replace(output.begin(), output.end(), '/', '_');
        const std::string file = concat(stem, output, extension), path = join_path(folder(), file);
        const auto [owner, is_new] =
            owners.emplace(real_path(join_path(real_path(folder()), file)), item.path);
        if (!is_new && owner->second.empty()) {
          throw UsageError(
              concat("the result '", path, "' would replace an input. Choose another folder."));
        }
        if (!is_new) {
          throw UsageError(concat("the results of '", owner->second, "' and '", item.path,
                                  "' would both be '", path, "'. Rename one of them."));
        }
        item.results.push_back(path);
      }
    }
  }

  void work() {
    for (size_t next = next_++; next < items_.size(); next = next_++) {
      try {
        process(items_[next]);
        progress_.show(concat("Running: ", ++done_, " of ", items_.size(), " files done"));
      } catch (const UsageError&) {
        stop(std::current_exception());
      } catch (const std::exception& error) {
        stop(std::make_exception_ptr(
            Error(concat("for '", items_[next].path, "': ", error.what()))));
      }
    }
  }

  void stop(const std::exception_ptr& failure) {
    next_ = items_.size();
    const std::lock_guard lock(mutex_);
    if (!failure_) failure_ = failure;
  }

  void process(const Item& item) {
    Call call = shared_;
    {
      const rt::TraceSpan span("decode");
      bind_inputs(call, {.inputs = {item.option}, .params = request_.params});
    }
    call.require_arguments();
    const std::vector<RawBuffer> buffers = runner_.allocate_outputs(call.list(), size_);
    const std::vector<Argument*> outputs = call.all(Kind::Output);
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i]->buffer = buffers[i];
    compute(call);
    if (request_.check) checked_ += check_results(call, request_, progress_);

    const rt::TraceSpan span("encode");
    for (size_t i = 0; i < item.results.size(); ++i) {
      const std::string& path = item.results[i];
      const std::string image = io::is_image_path(path)
                                    ? io::encode_image(image_in(buffers[i]), path, call.image_bits)
                                    : "";
      std::vector<NamedArray> arrays;
      for (const Argument* output : outputs)
        arrays.push_back({output->parameter.name, output->buffer});
      const std::lock_guard lock(mutex_);
      if (io::is_image_path(path)) {
        files_.write(path, image);
      } else if (io::extension_of(path) == ".npz") {
        io::write_npz(files_, path, arrays);
      } else {
        io::write_npy(files_, path, buffers[i]);
      }
    }
  }

  void compute(Call& call) {
    {
      const std::lock_guard lock(first_mutex_);
      if (!std::exchange(has_started_, true)) return runner_.first_call(call.list());
    }
    runner_.call(call.list());
    // Through the download queue, beside the kernels of other files.
    for (const Argument* output : call.all(Kind::Output)) {
      if (output->buffer.device_dirty()) copy_to_host_async(output->buffer).wait();
    }
  }

  const Request& request_;
  std::vector<int> size_;
  Progress progress_;
  Runner runner_;
  Call shared_;
  std::vector<Item> items_;

  std::atomic<size_t> next_{0}, done_{0}, checked_{0};
  std::mutex first_mutex_, mutex_;
  bool has_started_ = false;
  FileTransaction files_;
  std::exception_ptr failure_;
};

}  // namespace

bool is_batch(const Request& request) {
  return request.outputs.size() == 1 &&
         (request.outputs[0].ends_with('/') || is_folder(request.outputs[0]));
}

void run_batch(const Request& request) { Batch(request).run(); }

}  // namespace bromide::cli
