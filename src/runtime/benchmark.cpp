#include "runtime/benchmark.h"

#include <algorithm>

#include "runtime/background.h"
#include "runtime/call.h"

namespace bromide {
namespace rt {
namespace {

/// A graph holds about this many launches, so that the cost of replaying it does not show.
constexpr int kBatchLaunches = 64;
/// Beyond this, timing every launch on its own over many runs would take too long.
constexpr size_t kMostLaunchesToRepeat = 512;

struct Measurement {
  double median_us = 0, best_us = 0;
  int64_t runs = 0;
};

/// Measures work on one queue by the device's own clock, or by the host's if it has none.
class Timer {
 public:
  explicit Timer(Queue& queue) : queue_(queue) {}

  double seconds(FunctionRef<void()> work, int64_t repeats) {
    const int64_t start_ns = now_ns();
    const std::shared_ptr<Marker> start = queue_.mark(true);
    for (int64_t i = 0; i < repeats; ++i) work();
    const std::shared_ptr<Marker> end = queue_.mark(true);
    end->wait();
    const double on_host = static_cast<double>(now_ns() - start_ns) / 1e9;
    const double on_device = end->seconds_since(*start);
    return on_device > 0 ? on_device : on_host;
  }

  /// `work` makes `batch` runs.
  Measurement measure(FunctionRef<void()> work, int batch, double budget) {
    constexpr int kSamples = 9, kFewestSamples = 3;
    const int64_t deadline = now_ns() + static_cast<int64_t>(budget * 1e9);
    const double first = seconds(work, 1);
    const double once = std::max(first > budget ? first : seconds(work, 1), 1e-7);
    const auto repeats = static_cast<int64_t>(std::clamp(budget / kSamples / once, 1.0, 1e6));
    std::vector<double> samples;
    while (samples.size() < kSamples && (samples.size() < kFewestSamples || now_ns() < deadline)) {
      const double us = seconds(work, repeats) * 1e6 / static_cast<double>(repeats * batch);
      samples.insert(std::lower_bound(samples.begin(), samples.end(), us), us);
    }
    return {samples[samples.size() / 2], samples[0],
            static_cast<int64_t>(samples.size()) * repeats * batch};
  }

 private:
  Queue& queue_;
};

/// A graph of `copies` runs, each of which starts when the one before has ended.
std::unique_ptr<Graph> record_copies(Device& device, const Binding& binding, const Command& command,
                                     int copies) {
  Dependencies dependencies;
  dependencies.compute(binding, command);
  std::vector<int> last(static_cast<size_t>(command.count));
  for (int i = 0; i < command.count; ++i) last[i] = i;
  for (int i = 0; i < command.count; ++i) {
    for (const int earlier : dependencies.of(i)) std::erase(last, earlier);
  }

  std::vector<Launch> launches;
  std::vector<std::vector<int>> after(static_cast<size_t>(copies) * command.count);
  for (int base = 0; base < copies * command.count; base += command.count) {
    for (int i = 0; i < command.count; ++i) {
      std::vector<int>& edges = after[base + i];
      for (const int earlier : dependencies.of(i)) edges.push_back(base + earlier);
      if (edges.empty() && base > 0) {
        for (const int earlier : last) edges.push_back(base - command.count + earlier);
      }
      launches.push_back(binding.launches[command.first + i]);
      launches.back().after = edges;
      launches.back().starts_run = dependencies.of(i).empty();
    }
  }
  return device.record(launches);
}

/// Some launches of one place, back to back.
Measurement measure_launches(Device& device, Queue& queue, const Binding& binding,
                             const Command& command, double budget) {
  const auto directly = [&] {
    for (int i = 0; i < command.count; ++i) queue.launch(binding.launches[command.first + i]);
  };
  Timer timer(queue);
  if (!device.has_graphs() || command.count > Replayer::kMostLaunches) {
    return timer.measure(directly, 1, budget);
  }
  const double affordable = budget / 16 / std::max(timer.seconds(directly, 1), 1e-7);
  const int most = std::max(kBatchLaunches / command.count, 1);
  const int copies = static_cast<int>(std::clamp<double>(affordable, 1, most));
  const std::unique_ptr<Graph> graph = record_copies(device, binding, command, copies);
  return timer.measure([&] { queue.replay(*graph); }, copies, budget);
}

/// Goes through the commands in order, so that each kernel sees the data that it would in a call.
std::vector<KernelTime> time_kernels(Call& call, FunctionRef<double(const Command&)> launch_us) {
  const Binding& binding = call.binding();
  Context& device = call.executor().context(Place::Device);
  std::vector<KernelTime> times;
  std::vector<int> rows(binding.plan->kernels.size(), -1);
  for (const Command& command : binding.commands) {
    if (command.kind == Command::Kind::Transfer) call.run_transfer(command);
    {
      const TimeTotal::Scope timing(device.copy_time);
      device.finish();
    }
    for (int i = command.first; i < command.first + command.count; ++i) {
      const Launch& launch = binding.launches[i];
      const KernelInfo& kernel = binding.plan->kernels[binding.kernels[i]];
      int& row = rows[binding.kernels[i]];
      if (row < 0) {
        row = static_cast<int>(times.size());
        times.push_back({kernel.label, 0, 0, launch.grid[0] * launch.grid[1] * launch.grid[2],
                         kernel.threads, launch.shared_bytes});
      }
      ++times[row].launches;
      times[row].us += launch_us({Command::Kind::Launches, command.place, i, 1});
    }
  }
  return times;
}

}  // namespace

std::vector<KernelTime> run_timing_each_step(Call& call) {
  return time_kernels(call, [&](const Command& one) {
    Context& context = call.executor().context(one.place);
    const int64_t start = now_ns();
    context.queue().launch(call.binding().launches[one.first]);
    context.finish();
    return static_cast<double>(now_ns() - start) / 1e3;
  });
}

BenchmarkResult time_calls(FunctionRef<void()> call, double seconds) {
  const Measurement total =
      Timer(*Context::of(Backend::Cpu).device().make_queue(true)).measure(call, 1, seconds);
  return {total.median_us, total.best_us, total.runs};
}

BenchmarkResult run_benchmark(Call& call, double seconds) {
  const Binding& binding = call.binding();
  if (binding.launches.empty()) return {};
  Executor& executor = call.executor();
  Context& device = executor.context(Place::Device);
  device.finish();
  ByPlace<std::unique_ptr<Queue>> queues;
  for (const Place place : kPlaces)
    queues[place] = executor.context(place).device().make_queue(true);
  const auto measure = [&](const Command& command, double budget) {
    return measure_launches(executor.context(command.place).device(), *queues[command.place],
                            binding, command, budget);
  };

  const double share = binding.launches.size() == 1 ? seconds : seconds / 2;
  const auto whole_call = [&] {
    call.run(device.queue());
    device.finish();
  };
  const Measurement total = binding.commands.size() == 1
                                ? measure(binding.commands[0], share)
                                : Timer(*queues[Place::Host]).measure(whole_call, 1, share);
  BenchmarkResult result{total.median_us, total.best_us, total.runs};
  result.kernels = time_kernels(call, [&](const Command& one) {
    const size_t launches = binding.launches.size();
    if (launches == 1) return total.median_us;
    if (launches <= kMostLaunchesToRepeat) {
      return measure(one, share / static_cast<double>(launches)).median_us;
    }
    Queue& queue = *queues[one.place];
    return Timer(queue).seconds([&] { queue.launch(binding.launches[one.first]); }, 1) * 1e6;
  });
  return result;
}

}  // namespace rt

double measure_copy_bandwidth(Backend backend) {
  using namespace rt;
  Context& context = Context::of(backend);
  const DeviceInfo& info = context.info();
  // Far more than the cache holds. A GPU needs still more to hide the start and end of a copy.
  const int64_t wanted = int64_t{info.kind == DeviceInfo::Kind::Gpu ? 1024 : 128} << 20;
  const auto bytes =
      static_cast<size_t>(std::min({wanted, info.max_allocation_bytes, info.memory_bytes / 16}));
  const std::unique_ptr<Memory> a = context.device().allocate(bytes, MemoryKind::Device);
  const std::unique_ptr<Memory> b = context.device().allocate(bytes, MemoryKind::Device);
  const std::unique_ptr<Queue> queue = context.device().make_queue(true);
  context.finish();

  const auto copy = [&](const Memory& to, const Memory& from) {
    if (backend != Backend::Cpu) return queue->copy({{&to, 0}, {&from, 0}, bytes});
    // One core cannot fill the bus.
    const size_t part = bytes / info.multiprocessors;
    run_in_parallel(info.multiprocessors, [&](size_t i) {
      const auto offset = static_cast<int64_t>(i * part);
      queue->copy({{&to, offset}, {&from, offset}, part});
    });
  };
  const auto both_ways = [&] {
    copy(*a, *b);
    copy(*b, *a);
  };
  return 2.0 * static_cast<double>(bytes) /
         (Timer(*queue).measure(both_ways, 2, 0.05).best_us / 1e6);
}

}  // namespace bromide
