// Tuning runs, the parts that a cluster makes its own of, and the records.
#include <bromide/tune.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/tuple.h>

#include "bindings.h"
#include "tune/session/subject.h"
#include "tune/session/timetable.h"

namespace bromide::python {
namespace {

std::string string_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
nb::bytes bytes_of(const std::string& text) { return nb::bytes(text.data(), text.size()); }

template <typename Work>
auto without_gil(Work work) {
  const nb::gil_scoped_release released;
  return work();
}

void make_options(tune::Options* self, double seconds, const std::string& strategy, uint64_t seed,
                  const Target& target, const Path& database,
                  const std::vector<std::string>& remotes, int max_trials) {
  tune::Options options{.seconds = seconds,
                        .strategy = tune::strategy_named(strategy),
                        .seed = seed,
                        .target = target,
                        .database = database.text,
                        .remotes = remotes,
                        .max_trials = max_trials};
  tune::Timetable::require_valid(options);
  new (self) tune::Options(std::move(options));
}

/// An exception of `progress`, such as that of Ctrl-C, ends the search; what was found is kept.
tune::Result run(const tune::Task& task, tune::Options options,
                 const std::function<bool(tune::Status)>& progress) {
  std::exception_ptr interruption;
  options.progress = [&](const tune::Status& status) {
    try {
      return !interruption && progress(status);
    } catch (const nb::python_error&) {
      interruption = std::current_exception();
      return false;
    }
  };
  tune::Result result = without_gil([&] { return tune::run(task, options); });
  if (interruption) std::rethrow_exception(interruption);
  return result;
}

void bind_results(nb::module_& module) {
  using tune::Result;
  using tune::Status;
  nb::class_<Status>(module, "TuningStatus", "How far a tuning run has come.")
      .def_ro("seconds", &Status::seconds)
      .def_ro("trials", &Status::trials)
      .def_ro("wrong", &Status::wrong)
      .def_ro("failed", &Status::failed)
      .def_ro("crashed", &Status::crashed)
      .def_ro("hung", &Status::hung)
      .def_ro("resumed", &Status::resumed)
      .def_ro("untuned_us", &Status::untuned_us)
      .def_ro("best_us", &Status::best_us);
  nb::class_<Result>(module, "TuningResult", "The final comparison of a tuning run.")
      .def_ro("device", &Result::device)
      .def_ro("status", &Result::status)
      .def_ro("untuned_us", &Result::untuned_us)
      .def_ro("tuned_us", &Result::tuned_us)
      .def_ro("is_confirmed", &Result::is_confirmed)
      .def_ro("schedule", &Result::schedule)
      .def_ro("problems", &Result::problems)
      .def("_add_problem",
           [](Result& result, const std::string& text) { result.problems.push_back(text); })
      .def("__repr__", [](const Result& result) {
        return nb::str("<tuned on {}: {:.1f} us, from {:.1f} us, in {} trials>")
            .format(result.device, result.tuned_us, result.untuned_us, result.status.trials);
      });
}

void bind_parts(nb::module_& module) {
  using tune::Session;
  using tune::Worker;
  using Trial = std::tuple<int64_t, nb::bytes, double, double>;
  module.def("worker_target", [](const tune::Task& task, const tune::Options& options) {
    return task.subject()->target(options.target);
  });
  module.def("described_device", [](const nb::bytes& description) {
    return tune::wire::decode<tune::wire::Description>(string_of(description)).device;
  });
  nb::class_<Worker>(module, "Worker")
      .def(nb::init<const std::string&>())
      .def("describe",
           [](Worker& self, const Target& target, double seconds) {
             return bytes_of(without_gil([&] { return self.describe(target, seconds); }));
           })
      .def("measure", [](Worker& self, const nb::bytes& setup, const Trial& given) {
        const auto& [id, request, seconds, seconds_left] = given;
        const tune::Trial trial{id, string_of(request), seconds, seconds_left};
        const std::string_view data(setup.c_str(), setup.size());
        return bytes_of(without_gil([&] { return self.measure(data, trial); }));
      });
  nb::class_<Session>(module, "Session")
      .def("__init__",
           [](Session* self, const tune::Task& task, const nb::bytes& device,
              const tune::Options& options, bool shares_cores, double seconds_spent) {
             new (self) Session(task, string_of(device), options, shares_cores, seconds_spent);
           })
      .def("ask",
           [](Session& self) -> std::optional<Trial> {
             const auto trial = without_gil([&] { return self.ask(); });
             if (!trial) return std::nullopt;
             return Trial(trial->id, bytes_of(trial->request), trial->seconds, trial->seconds_left);
           })
      .def("setup", [](const Session& self) { return bytes_of(self.setup()); })
      .def("tell",
           [](Session& self, int64_t id, const nb::bytes& reply) {
             without_gil([&, text = string_of(reply)] { self.tell(id, text); });
           })
      .def("give_back", &Session::give_back, WithoutGil())
      .def("status", &Session::status, WithoutGil())
      .def("stop_searching", &Session::stop_searching, WithoutGil())
      .def("finish", &Session::finish, WithoutGil());
}

void bind_records(nb::module_& module) {
  module.def(
      "export_records",
      [](const Path& database, bool winners_only) {
        std::vector<std::string> lines;
        const auto keep = [&](const std::string& line) { lines.push_back(line); };
        tune::Records(database.text).export_lines(keep, winners_only);
        return lines;
      },
      WithoutGil());
  module.def(
      "import_records",
      [](const Path& database, const std::string& text) {
        const tune::ImportResult result = tune::Records(database.text).import_lines(text);
        return std::tuple(result.added, result.known, result.problems);
      },
      WithoutGil());
}

}  // namespace

void bind_tuning(nb::module_& module) {
  nb::class_<tune::Options>(module, "TuningOptions").def("__init__", &make_options);
  bind_results(module);
  module.def("tune", &run);
  bind_parts(module);
  bind_records(module);
}

}  // namespace bromide::python
