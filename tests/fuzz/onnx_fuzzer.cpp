// Any bytes are refused with an Error, or import to a pipeline that obeys the language's rules:
// the parser, which checks them all, accepts its text.
#include <cstdio>
#include <cstdlib>

#include "frontend/onnx/import.h"
#include "frontend/text/parse.h"
#include "frontend/text/print.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace bromide;
  ir::Pipeline pipeline;
  try {
    pipeline = network::import(network::parse_model({reinterpret_cast<const char*>(data), size}),
                               {.half = size % 2 == 0, .most_folding = 1e4});
  } catch (const FileError&) {
    return 0;
  } catch (const CompileError&) {
    return 0;
  }
  const std::string printed = text::print(pipeline);
  try {
    text::parse(printed);
  } catch (const CompileError& error) {
    std::fprintf(stderr, "%s\nin:\n%s\n", error.what(), printed.c_str());
    std::abort();
  }
  return 0;
}
