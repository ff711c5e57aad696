// The commands of `records`.
#include <bromide/tune_records.h>

#include <utility>

#include "console.h"
#include "request.h"
#include "support/files.h"
#include "support/text.h"

namespace bromide::cli {
namespace {

constexpr size_t kMostProblemsShown = 5;

std::string quality_text(const char* model, const tune::Training::Quality& quality) {
  return concat("  ", model, pad_left(fixed(100 * quality.pairs_in_order, 1), 8),
                "% of pairs in order; its first choice takes ", fixed(quality.pick_over_best, 3),
                " times the best\n");
}

}  // namespace

void list_records(const Request& request) {
  const tune::Records records(request.database);
  const std::vector<tune::Summary> summaries = records.list();
  print(concat("database: ", records.path().empty() ? "off" : records.path(),
               summaries.empty() ? "\nNothing has been tuned.\n" : "\n"));
  std::string device;
  for (const tune::Summary& summary : summaries) {
    if (std::exchange(device, summary.device) != summary.device)
      print(concat('\n', device, "\n    tuned us  records  structure         pipeline\n"));
    print(concat(pad_left(summary.tuned_us > 0 ? fixed(summary.tuned_us, 1) : "unfinished", 12),
                 pad_left(concat(summary.records), 9), "  ", summary.structure, "  ",
                 summary.name.empty() ? "(imported)" : summary.name, ", sizes ",
                 join(summary.sizes, " "), '\n'));
  }
}

void export_records(const Request& request) {
  std::string text;
  tune::Records(request.database)
      .export_lines([&](const std::string& line) { text += line + '\n'; }, request.winners_only);
  request.output.empty() ? print(text) : write_file_atomically(request.output, text);
}

void import_records(const Request& request) {
  const tune::Records records(request.database);
  std::vector<std::string> problems;
  for (const std::string& path :
       request.inputs.empty() ? std::vector<std::string>{"-"} : request.inputs) {
    const tune::ImportResult result =
        records.import_lines(read_file(path == "-" ? "/dev/stdin" : path));
    print(concat(path, ": ", result.added, " records added, ", result.known, " known already\n"));
    for (const std::string& problem : result.problems)
      problems.push_back(concat(path, ", ", problem));
  }
  if (problems.empty()) return;
  const size_t count = problems.size();
  problems.resize(std::min(count, kMostProblemsShown));
  throw FileError(concat(
      count, count == 1 ? " line is not a record" : " lines are not records",
      ". The rest are imported, and importing a repaired file adds only what is missing.\n  ",
      join(problems, "\n  ")));
}

void train_on_records(const Request& request) {
  Progress progress;
  progress.show("Training");
  const std::vector<tune::Training> results = tune::Records(request.database).train();
  progress.show("");
  if (results.empty())
    throw Error(
        "there are no timed kernels to learn from. Tune some pipelines, or import records.");
  for (const tune::Training& result : results) {
    print(concat(result.device, ", decision '", result.decision, "': ", result.records,
                 " records\n"));
    if (result.kernels == 0) {
      print("  Too few kernels to test a model on. Tune more pipelines.\n");
      continue;
    }
    print(concat(
        "  On ", result.kernels, " kernels of ", result.workloads,
        result.workloads == 1 ? " pipeline" : " pipelines",
        ", each left out of training in turn:\n", quality_text("analytic", result.analytic),
        quality_text("learned ", result.learned),
        result.is_kept ? "  The autoscheduler now uses the learned model.\n"
                       : "  The learned model is not better on both counts, so it is not used.\n"));
  }
}

}  // namespace bromide::cli
