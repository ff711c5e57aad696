// Reads a bundle and writes it to standard output again, with this machine's build of the runtime.
#include <cstdio>

#include "runtime/bundle_file.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const std::string bytes = bromide::rt::encode_bundle(bromide::rt::read_bundle_file(argv[1]));
  return std::fwrite(bytes.data(), 1, bytes.size(), stdout) == bytes.size() ? 0 : 1;
}
