#include "tune/wire/serve.h"

#include <bromide/cache.h>
#include <bromide/error.h>
#include <sys/resource.h>
#include <sys/time.h>

#include <csignal>
#include <map>
#include <mutex>

#include "support/descriptor.h"
#include "support/hash.h"
#include "support/text.h"
#include "tune/wire/bench.h"

namespace bromide::tune::wire {
namespace {

constexpr size_t kMostCachedBytes = 64 << 20;

#if defined(__aarch64__) || defined(__arm__)
constexpr const char* kArchitecture = "arm";
#else
constexpr const char* kArchitecture = "x86";
#endif
#ifdef __ANDROID__
constexpr const char* kSystem = "android";
#else
constexpr const char* kSystem = "linux";
#endif

// Candidates share most of their kernels, which an OpenCL driver should build once. None of them is
// worth a place in the user's own cache.
class PassingCache final : public CacheStore {
  std::optional<std::string> get(const std::string& key) override {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(key);
    return found != entries_.end() ? std::optional(found->second) : std::nullopt;
  }
  void put(const std::string& key, std::string_view bytes) override {
    const std::lock_guard lock(mutex_);
    if ((bytes_ += bytes.size()) > kMostCachedBytes) {
      entries_.clear();
      bytes_ = bytes.size();
    }
    entries_[key] = bytes;
  }

  std::mutex mutex_;
  std::map<std::string, std::string> entries_;
  size_t bytes_ = 0;
};

// It is shorter if the input ends. Memory grows only with what arrives.
std::string read_input(uint64_t count) {
  std::string bytes;
  for (size_t filled = 0; filled < count;) {
    if (filled == bytes.size())
      bytes.resize(static_cast<size_t>(std::min<uint64_t>(count, 4 * uint64_t{filled} + 65536)));
    const ssize_t got = ::read(STDIN_FILENO, &bytes[filled], bytes.size() - filled);
    if (got == 0 || (got < 0 && errno != EINTR)) return bytes.substr(0, filled);
    if (got > 0) filled += static_cast<size_t>(got);
  }
  return bytes;
}

void end_process_after(uint64_t ms) {
  const itimerval timer{
      {}, {static_cast<time_t>(ms / 1000), static_cast<suseconds_t>(ms % 1000 * 1000)}};
  ::setitimer(ITIMER_REAL, &timer, nullptr);
}

class Server {
 public:
  std::string answer(Kind kind, std::string_view request) {
    if (kind == Kind::Describe) return encode(describe(decode<Describe>(request)));
    if (kind == Kind::Setup) {
      bench_.reset();
      bench_.emplace(decode<Setup>(request));
      return encode(Report());
    }
    if (kind != Kind::Measure || !bench_) throw RuntimeError("a request came out of turn");
    const Report report = bench_->measure(decode<Measure>(request));
    is_damaged = report.is_leaving != 0;
    return encode(report);
  }

  bool is_damaged = false;

 private:
  static Description describe(const Describe& request) {
    if (request.version != kProtocolVersion ||
        request.backend > static_cast<int>(Backend::OpenCL)) {
      throw RuntimeError(concat("it speaks version ", kProtocolVersion,
                                " of the protocol, and the tuner version ", request.version,
                                ". Use a bromide-run of the tuner's release"));
    }
    const Backend backend =
        request.backend < 0 ? best_backend() : static_cast<Backend>(request.backend);
    const DeviceInfo& device = device_info(backend);
    wake_device(backend);
    return {platform(), device_info(Backend::Cpu), device};
  }

  std::optional<Bench> bench_;
};

}  // namespace

std::string platform() { return concat(kArchitecture, '-', 8 * sizeof(void*), '-', kSystem); }

void serve() {
  const Descriptor output(::dup(STDOUT_FILENO));
  if (!output || ::dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
    throw RuntimeError("cannot take over standard output");
  std::signal(SIGALRM, SIG_DFL);
  const rlimit no_core_dumps{};  // crashes are expected
  ::setrlimit(RLIMIT_CORE, &no_core_dumps);
  set_cache_settings(CacheSettings{.store = std::make_shared<PassingCache>()});

  Server server;
  for (std::string start; !(start = read_input(Header::kBytes)).empty();) {
    const std::optional<Header> header = Header::read(start);
    const std::string request = header ? read_input(header->length) : "";
    if (!header || hash_bytes(request) != header->checksum) {
      throw RuntimeError(
          "--serve was sent something other than a tuner's requests. It is for `bromide tune "
          "--remote`, over a connection that passes bytes unchanged");
    }
    end_process_after(header->limit_ms);
    Kind kind = Kind::Reply;
    std::string reply;
    try {
      reply = server.answer(header->kind, request);
    } catch (const std::exception& error) {
      kind = Kind::Refusal;
      reply = error.what();
    }
    end_process_after(0);
    if (!output.write_all(Header::before(reply, kind) + reply)) return;
    // Closing a damaged device may never return.
    if (server.is_damaged) ::_exit(1);
  }
}

}  // namespace bromide::tune::wire
