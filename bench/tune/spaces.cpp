// Judges the search strategies on recorded spaces, without a GPU.
//
// Usage: bromide-tune-spaces FOLDER [SEEDS [STRATEGY...]]
//
// FOLDER has a file KERNEL-DEVICE.csv.gz for each space, with a column for each parameter and then
// the time, which is empty where the configuration failed.
#include <bromide/error.h>
#include <bromide/tune_search.h>
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <sstream>

#include "support/files.h"

namespace bromide::tune {
namespace {

constexpr int kTrialsWithRecords = 50, kTrialsWithout = 100;

struct Recorded {
  std::string name;
  std::vector<std::string> parameters;
  std::map<Space::Point, double> times;

  std::string kernel() const { return name.substr(0, name.find('-')); }
  /// 0 for a point that is not in this space.
  std::vector<double> times_of(const std::vector<Space::Point>& points) const {
    std::vector<double> found;
    for (const Space::Point& point : points)
      found.push_back(times.contains(point) ? times.at(point) : 0);
    return found;
  }
};

Recorded read_space(const std::string& folder, const std::string& file) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> input(
      gzopen(join_path(folder, file).c_str(), "r"), gzclose);
  if (!input) throw FileError("cannot read " + file);
  Recorded space{file.substr(0, file.find('.'))};
  for (char line[1024]; gzgets(input.get(), line, sizeof line) != nullptr;) {
    std::vector<std::string> cells;
    std::istringstream row(line);
    for (std::string cell; std::getline(row, cell, ',');) cells.push_back(cell);
    const double time = std::atof(cells.back().c_str());
    cells.pop_back();
    if (space.parameters.empty()) {
      space.parameters = cells;
      continue;
    }
    Space::Point point;
    for (const std::string& cell : cells) point.push_back(std::stoll(cell));
    space.times[point] = time > 0 ? time : INFINITY;
  }
  return space;
}

/// The mean over the seeds of the best speed found, as a share of the best there is.
double score(const Recorded& recorded, const std::vector<const Recorded*>& others,
             Strategy strategy, int trials, int seeds) {
  std::vector<Space::Point> points;
  for (const auto& [point, time] : recorded.times) points.push_back(point);
  const Space space(recorded.parameters, points);
  const std::vector<double> times = recorded.times_of(points);
  std::map<std::string, std::vector<double>> priors;
  for (const Recorded* other : others) priors[other->name] = other->times_of(points);
  double total = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    Search search(space, strategy, seed);
    for (const auto& [name, prior] : priors) search.set_prior(name, prior);
    for (int trial = 0; trial < trials; ++trial) {
      if (const std::optional<size_t> point = search.ask()) search.tell(*point, times[*point]);
    }
    if (search.best())
      total += *std::min_element(times.begin(), times.end()) / times[*search.best()];
  }
  return total / seeds;
}

void compare(const std::vector<Recorded>& spaces, const std::vector<std::string>& strategies,
             bool with_records, int seeds) {
  const int trials = with_records ? kTrialsWithRecords : kTrialsWithout;
  std::printf("\n| %d trials, %s |", trials,
              with_records ? "other devices' records" : "no records");
  for (const std::string& strategy : strategies) std::printf(" %s |", strategy.c_str());
  std::printf("\n|---|");
  for (size_t i = 0; i < strategies.size(); ++i) std::printf("--:|");
  std::vector<double> means(strategies.size());
  for (const Recorded& space : spaces) {
    std::vector<const Recorded*> others;
    for (const Recorded& other : spaces) {
      if (with_records && &other != &space && other.kernel() == space.kernel())
        others.push_back(&other);
    }
    std::printf("\n| %s |", space.name.c_str());
    for (size_t i = 0; i < strategies.size(); ++i) {
      const double share = score(space, others, strategy_named(strategies[i]), trials, seeds);
      means[i] += share / static_cast<double>(spaces.size());
      std::printf(" %.3f |", share);
    }
  }
  std::printf("\n| **Mean** |");
  for (const double mean : means) std::printf(" **%.3f** |", mean);
  std::printf("\n");
}

void run(const std::vector<std::string>& arguments) {
  std::vector<Recorded> spaces;
  for (const std::string& file : list_folder(arguments[0])) {
    if (file.ends_with(".csv.gz")) spaces.push_back(read_space(arguments[0], file));
  }
  if (spaces.empty()) throw FileError("there is no .csv.gz file in " + arguments[0]);
  std::vector<std::string> strategies{"default", "annealing", "genetic", "random"};
  if (arguments.size() > 2) strategies.assign(arguments.begin() + 2, arguments.end());
  for (const bool with_records : {true, false})
    compare(spaces, strategies, with_records, arguments.size() > 1 ? std::stoi(arguments[1]) : 30);
}

}  // namespace
}  // namespace bromide::tune

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: bromide-tune-spaces FOLDER [SEEDS [STRATEGY...]]\n", stderr);
    return 2;
  }
  try {
    bromide::tune::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "bromide-tune-spaces: %s\n", error.what());
    return 1;
  }
  return 0;
}
