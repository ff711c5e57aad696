#include <cstdio>
#include <new>

#include "console.h"
#include "request.h"

namespace {

int fail(int status, const char* message) {
  std::fflush(stdout);
  std::fprintf(stderr, "bromide: %s\n", message);
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  using namespace bromide::cli;
  try {
    if (const std::optional<Request> request = parse_command_line(argc, argv)) {
      request->command(*request);
    }
    flush_output();
    return 0;
  } catch (const UsageError& error) {
    return fail(2, error.what());
  } catch (const std::bad_alloc&) {
    return fail(1, "out of memory. Use smaller buffers.");
  } catch (const std::exception& error) {
    return fail(1, error.what());
  }
}
