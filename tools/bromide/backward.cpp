// `bromide backward`: the pipeline that computes another's gradients, as text.
#include "gradients/backward.h"

#include "frontend/text/print.h"
#include "settings.h"
#include "support/files.h"
#include "support/text.h"

namespace bromide::cli {

void print_backward(const Request& request) {
  if (file_exists(request.output) && real_path(request.output) == real_path(request.pipeline)) {
    throw UsageError(
        concat("-o would replace the pipeline '", request.pipeline, "'. Choose another name."));
  }
  const ir::Pipeline backward =
      gradients::backward(read_algorithm(request).pipeline, request.gradients_of).pipeline;
  if (!request.output.empty()) return text::save(request.output, backward);
  print(text::print(backward));
  flush_output();
}

}  // namespace bromide::cli
