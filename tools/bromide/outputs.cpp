#include <algorithm>
#include <set>

#include "call.h"
#include "io/arrays/npy.h"
#include "io/images/image.h"
#include "support/text.h"

namespace bromide::cli {

using Kind = ProgramParameter::Kind;

RawBuffer image_in(const RawBuffer& buffer) {
  const bool is_batch = buffer.dimensions() == 4 && buffer.shape(3).extent == 1;
  return is_batch ? buffer.sliced(3, buffer.shape(3).min) : buffer;
}

OutputFiles::OutputFiles(Call& call, const Request& request) : call_(call) {
  std::vector<Argument*> unclaimed = call.all(Kind::Output);
  std::set<std::string> paths;
  for (const std::string& text : request.outputs) {
    const FileOption& option = options_.emplace_back(call, Kind::Output, text);
    const std::string& path = option.path;
    if (!option.is_archive() && io::extension_of(path) != ".npy" && !io::is_image_path(path)) {
      throw UsageError(
          concat("the name '", path,
                 "' does not say what to write. End it in .npy, .npz, .png, .jpg, .pgm or .ppm."));
    }
    const auto folder = file_status(folder_of(path));
    if (!folder || !folder->is_folder) io::refuse_to_write(path, "its folder does not exist");
    if (!paths.insert(join_path(real_path(folder_of(path)), file_name_of(path))).second) {
      throw UsageError(concat(
          "'", path, "' is given for two outputs. An .npz without a NAME= receives them all."));
    }
    std::erase(unclaimed, option.argument);
  }
  auto next = unclaimed.begin();
  for (FileOption& option : options_) {
    if (option.argument != nullptr || option.is_archive()) continue;
    if (next == unclaimed.end()) {
      throw UsageError(concat("no output is left for '", option.path,
                              "'; the outputs are: ", call.names(Kind::Output), "."));
    }
    option.argument = *next++;
  }
}

void OutputFiles::check_formats() const {
  for (const FileOption& option : options_) {
    if (io::is_image_path(option.path))
      io::check_encodable(image_in(option.argument->buffer), option.path);
  }
}

void OutputFiles::write(FileTransaction& files) const {
  for (const FileOption& option : options_) {
    if (option.is_archive()) {
      std::vector<NamedArray> arrays;
      for (const Argument* output : call_.all(Kind::Output)) {
        if (option.argument == nullptr || option.argument == output)
          arrays.push_back({output->parameter.name, output->buffer});
      }
      io::write_npz(files, option.path, arrays);
    } else if (io::is_image_path(option.path)) {
      files.write(option.path, io::encode_image(image_in(option.argument->buffer), option.path,
                                                call_.image_bits));
    } else {
      io::write_npy(files, option.path, option.argument->buffer);
    }
  }
}

}  // namespace bromide::cli
