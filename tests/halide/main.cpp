// Runs the programs, and records their results or checks them against recorded ones.
//
//   programs record|check FILE cpu|opencl|cuda [PROGRAM]...
//
// A large result is kept as a hash, or for floats as a few signed sums. Recording also writes
// every value into FILE.all, which can be checked against in its place.
#include "Halide.h"
// Halide.h comes first, so that it can be precompiled.
#include <unistd.h>

#include <fstream>

#include "programs.h"

namespace programs {
namespace {

using namespace Halide;

struct Entry {
  std::string name;
  Runs runs;
  Program program;
};

// `words` must be equal, and each number within `slack` of the other's.
struct Result {
  std::string words;
  std::vector<double> numbers;
  double slack = 0;
};
using Results = std::map<std::string, Result>;

std::vector<Entry>& entries() {
  static std::vector<Entry> all;
  return all;
}

Results brief, full;
std::string running, scratch_folder;
std::set<std::string> scratch_files;
constexpr size_t kMostBriefValues = 8;

uint64_t mixed(uint64_t value) {
  value = (value ^ (value >> 31)) * 0x9e3779b97f4a7c15;
  value = (value ^ (value >> 29)) * 0xbf58476d1ce4e5b9;
  return value ^ (value >> 32);
}

template <typename T>
T load(const void* address) {
  T value;
  std::memcpy(&value, address, sizeof value);
  return value;
}

int64_t integer_at(Type type, const void* address) {
  int64_t value = 0;
  std::memcpy(&value, address, type.bytes());
  const int spare = 64 - 8 * type.bytes();
  return type.is_int() ? static_cast<int64_t>(static_cast<uint64_t>(value) << spare) >> spare
                       : value;
}

double number_at(Type type, const void* address) {
  if (!type.is_float()) return static_cast<double>(integer_at(type, address));
  if (type.is_bfloat()) return static_cast<float>(load<bfloat16_t>(address));
  if (type.bits() == 16) return static_cast<float>(load<float16_t>(address));
  return type.bits() == 32 ? load<float>(address) : load<double>(address);
}

// First dimension fastest, whatever the strides.
std::vector<const char*> addresses_in(const Buffer<>& buffer) {
  std::vector<const char*> all{static_cast<const char*>(buffer.data())};
  for (int d = 0; d < buffer.dimensions(); ++d) {
    std::vector<const char*> grown;
    const ptrdiff_t step = ptrdiff_t{buffer.dim(d).stride()} * buffer.type().bytes();
    for (int i = 0; i < buffer.dim(d).extent(); ++i) {
      for (const char* address : all) grown.push_back(address + i * step);
    }
    all = grown;
  }
  return all;
}

void add_integers(Result& result, const Buffer<>& buffer, size_t most_values) {
  const std::vector<const char*> addresses = addresses_in(buffer);
  uint64_t hash = 0;
  for (const char* address : addresses) {
    const int64_t value = integer_at(buffer.type(), address);
    hash = mixed(hash + value + 1);
    if (addresses.size() <= most_values) result.words += " " + std::to_string(value);
  }
  if (addresses.size() > most_values) result.words += " hash " + std::to_string(hash);
}

void add_floats(Result& result, const Buffer<>& buffer, double tolerance, size_t most_values) {
  const std::vector<const char*> addresses = addresses_in(buffer);
  const bool sums = addresses.size() > most_values;
  result.numbers.resize(std::min(addresses.size(), most_values));
  double largest = 0;
  for (size_t i = 0; i < addresses.size(); ++i) {
    const double value = number_at(buffer.type(), addresses[i]);
    if (!std::isfinite(value)) {
      result.words += " " + std::to_string(i) + (std::isnan(value) ? ":nan" : ":inf");
      continue;
    }
    largest = std::max(largest, std::abs(value));
    result.numbers[i % most_values] += sums && mixed(i + 1) % 2 == 0 ? -value : value;
  }
  const double terms = static_cast<double>(addresses.size()) / static_cast<double>(most_values);
  result.slack = std::max(tolerance, 1e-5) * largest * (sums ? std::sqrt(terms) : 1);
}

void add(Results& results, const std::string& name, const Result& result) {
  std::string key = running + ": " + name;
  while (results.count(key) != 0) key += "'";
  results[key] = result;
}

void write(const Results& results, const std::string& path) {
  std::ofstream file(path);
  file.precision(9);
  for (const auto& [name, result] : results) {
    file << name << "\t" << result.words;
    for (const double number : result.numbers) file << "\t" << number;
    file << "\n";
  }
}

Results read(const std::string& path) {
  Results all;
  std::ifstream file(path);
  for (std::string line, name; std::getline(file, line);) {
    std::istringstream fields(line);
    std::getline(fields, name, '\t');
    std::getline(fields, all[name].words, '\t');
    for (double number = 0; fields >> number;) all[name].numbers.push_back(number);
  }
  return all;
}

std::string difference(const Result& got, const Result& wanted) {
  if (got.words != wanted.words)
    return got.words.substr(0, 300) + ", not " + wanted.words.substr(0, 300);
  if (got.numbers.size() != wanted.numbers.size()) return "another count of numbers";
  for (size_t i = 0; i < got.numbers.size(); ++i) {
    if (std::abs(got.numbers[i] - wanted.numbers[i]) <= got.slack) continue;
    std::ostringstream text;
    text << "number " << i << " is " << got.numbers[i] << ", not " << wanted.numbers[i];
    return text.str();
  }
  return "";
}

int count_differences(const Results& results, Results recorded, const std::set<std::string>& ran) {
  int count = 0;
  const auto report = [&](const std::string& name, const std::string& problem) {
    if (!problem.empty()) std::cout << name << ": " << problem << "\n", ++count;
  };
  for (const auto& [name, result] : results) {
    report(name, difference(result, recorded[name]));
    recorded.erase(name);
  }
  for (const auto& entry : recorded) {
    const std::string& name = entry.first;
    if (ran.count(name.substr(0, name.find(':'))) != 0) report(name, "no result");
  }
  std::cout << ran.size() << " programs, " << results.size() << " results, " << count
            << " differ\n";
  return count;
}

}  // namespace

bool enrol(const char* name, Runs runs, Program program) {
  entries().push_back({name, runs, program});
  return true;
}

void keep(const std::string& name, const Buffer<>& result, double tolerance) {
  Buffer<> buffer = result;
  buffer.copy_to_host();
  const Type type = buffer.type();
  const char* kind = type.is_bfloat() ? "bf" : type.is_float() ? "f" : type.is_int() ? "i" : "u";
  Result kept{kind + std::to_string(type.bits()), {}};
  for (int d = 0; d < buffer.dimensions(); ++d) {
    kept.words += "[" + std::to_string(buffer.dim(d).min()) + ".." +
                  std::to_string(buffer.dim(d).max()) + "]";
  }
  for (Results* results : {&brief, &full}) {
    const size_t most = results == &brief ? kMostBriefValues : SIZE_MAX;
    Result entry = kept;
    type.is_float() || tolerance > 0 ? add_floats(entry, buffer, tolerance, most)
                                     : add_integers(entry, buffer, most);
    add(*results, name, entry);
  }
}

void keep(const std::string& name, const Realization& results, double tolerance) {
  for (size_t i = 0; i < results.size(); ++i)
    keep(i == 0 ? name : name + " " + std::to_string(i), results[i], tolerance);
}

void keep_text(const std::string& name, const std::string& text) {
  for (Results* results : {&brief, &full}) add(*results, name, {text, {}});
}

void keep_refusal(const std::string& name, const std::function<void()>& attempt) {
  try {
    attempt();
    keep_text(name, "accepted");
  } catch (const Error&) {
    keep_text(name, "refused");
  }
}

Buffer<> noise(Type type, const std::vector<int>& extents, int limit, unsigned seed) {
  Buffer<> buffer(type, extents);
  char* address = static_cast<char*>(buffer.data());
  for (size_t i = 0; i < buffer.number_of_elements(); ++i, address += type.bytes()) {
    const uint64_t bits = mixed(mixed(seed) + i), whole = bits % limit;
    const float real = static_cast<float>(bits % 65521) / 65521;
    std::memcpy(address, type.is_float() ? static_cast<const void*>(&real) : &whole, type.bytes());
  }
  buffer.set_host_dirty();
  return buffer;
}

std::string scratch_path(const std::string& name) {
  return *scratch_files.insert(scratch_folder + "/" + name).first;
}

}  // namespace programs

int main(int argc, char** argv) {
  using namespace programs;
  if (argc < 4) {
    std::cerr << "Usage: programs record|check FILE cpu|opencl|cuda [PROGRAM]...\n";
    return 2;
  }
  const std::string action = argv[1], path = argv[2], device = argv[3];
  std::set<std::string> chosen(argv + 4, argv + argc), ran;
  const bool gpu = device != "cpu";
  const Target target(gpu ? "host-" + device : "host");
  if (!host_supports_target_device(target)) {
    std::cout << "skipped: this machine has no " << device << " device\n";
    return 77;
  }
  scratch_folder = "/tmp/programs-XXXXXX";
  if (mkdtemp(scratch_folder.data()) == nullptr) return std::perror("mkdtemp"), 1;

  int failures = 0;
  for (const Entry& entry : entries()) {
    if (entry.runs == (gpu ? Runs::Once : Runs::OnGpu)) continue;
    if (!chosen.empty() && chosen.count(entry.name) == 0) continue;
    running = entry.name;
    try {
      entry.program(target);
      ran.insert(running);
    } catch (const Error& error) {
      std::cout << running << " failed: " << error.what() << std::endl;
      ++failures;
    }
  }
  for (const std::string& file : scratch_files) unlink(file.c_str());
  rmdir(scratch_folder.c_str());
  if (action == "record") {
    write(brief, path);
    write(full, path + ".all");
  } else {
    const bool has_all = path.size() > 4 && path.substr(path.size() - 4) == ".all";
    failures += count_differences(has_all ? full : brief, read(path), ran);
  }
  return failures == 0 ? 0 : 1;
}
