#include <algorithm>
#include <memory>
#include <set>

#include "io/arrays/npy.h"
#include "support/text.h"

#ifndef BROMIDE_WITHOUT_LIBZIP
#include <zip.h>

namespace bromide::io {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using Member = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

constexpr std::string_view kSuffix = ".npy";
// 1980-01-02, so that equal arrays give equal files.
constexpr time_t kFixedTime = 315619200;

Archive open_in_memory(const Source& source) {
  if (!source.bytes.starts_with("PK")) source.refuse("it is not an .npz file");
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* bytes =
      zip_source_buffer_create(source.bytes.data(), source.bytes.size(), 0, &error);
  Archive archive(bytes != nullptr ? zip_open_from_source(bytes, ZIP_RDONLY, &error) : nullptr,
                  zip_discard);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  if (archive) return archive;
  zip_source_free(bytes);
  source.refuse(concat("it is cut short or damaged (", reason, ")"));
}

// Sizes are checked for the whole archive first: members may overlap to multiply their claims.
std::vector<zip_stat_t> list_members(const Source& source, zip_t* archive) {
  std::vector<zip_stat_t> members;
  uint64_t packed_left = source.bytes.size(), memory_left = source.max_bytes;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); ++i) {
    zip_stat_t member;
    if (zip_stat_index(archive, i, 0, &member) != 0) source.refuse(zip_strerror(archive));
    if (!std::string_view(member.name).ends_with(kSuffix)) continue;
    const bool is_stored = member.comp_method == ZIP_CM_STORE;
    if (!is_stored && member.comp_method != ZIP_CM_DEFLATE) {
      source.refuse(concat("'", member.name, "' is compressed in a way that NumPy does not write"));
    }
    if (member.comp_size > packed_left ||
        member.size > member.comp_size * (is_stored ? 1 : kMostDeflateRatio)) {
      source.refuse(concat("'", member.name, "' claims ", member.size,
                           " bytes, which the file is too short to hold"));
    }
    if (member.size > memory_left) {
      source.refuse(concat("its arrays take more than the ", source.max_bytes >> 20,
                           " MiB of memory that there is for them"));
    }
    packed_left -= member.comp_size;
    memory_left -= member.size;
    members.push_back(member);
  }
  return members;
}

RawBuffer read_member(const Source& archive_source, zip_t* archive, const zip_stat_t& member) {
  const Source source{concat(archive_source.name, ':', member.name), {}, archive_source.max_bytes};
  const Member file(zip_fopen_index(archive, member.index, 0), zip_fclose);
  if (!file) source.refuse(zip_strerror(archive));
  RawBuffer buffer = read_npy(source, member.size, [&](char* out, uint64_t count) {
    while (count > 0) {
      const zip_int64_t got = zip_fread(file.get(), out, std::min<uint64_t>(count, 1 << 20));
      if (got < 0) source.refuse(concat("it is damaged (", zip_file_strerror(file.get()), ")"));
      if (got == 0) source.refuse("it is cut short");
      out += got;
      count -= got;
    }
  });
  // The checksum is compared on reaching the end.
  char extra = 0;
  if (zip_fread(file.get(), &extra, 1) != 0) source.refuse("it is damaged: its checksum is wrong");
  return buffer;
}

zip_buffer_fragment_t fragment(std::string_view bytes) {
  return {reinterpret_cast<zip_uint8_t*>(const_cast<char*>(bytes.data())), bytes.size()};
}

}  // namespace

std::vector<NamedArray> decode_npz(const Source& source) {
  const Archive archive = open_in_memory(source);
  std::vector<NamedArray> arrays;
  std::set<std::string> names;
  for (const zip_stat_t& member : list_members(source, archive.get())) {
    std::string name = member.name;
    name.resize(name.size() - kSuffix.size());
    if (!names.insert(name).second) source.refuse(concat("it has two arrays named '", name, "'"));
    arrays.push_back({name, read_member(source, archive.get(), member)});
  }
  return arrays;
}

void write_npz(FileTransaction& files, const std::string& path,
               const std::vector<NamedArray>& arrays) {
  if (arrays.empty()) {
    // libzip will not write an archive without members, which is only its end record.
    return files.write(path, std::string("PK\5\6").append(18, '\0'));
  }
  // libzip reads these when the archive is closed.
  std::vector<std::string> headers(arrays.size());
  std::vector<RawBuffer> elements(arrays.size());
  Archive archive(zip_open(files.stage(path).c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr),
                  zip_discard);
  if (!archive) refuse_to_write(path, "the archive cannot be made");
  for (size_t i = 0; i < arrays.size(); ++i) {
    const std::string& name = arrays[i].name;
    if (!arrays[i].buffer.defined()) refuse_to_write(path, concat("'", name, "' is undefined"));
    headers[i] = npy_header(arrays[i].buffer);
    elements[i] = dense(arrays[i].buffer);
    const zip_buffer_fragment_t parts[] = {fragment(headers[i]), fragment(bytes_of(elements[i]))};
    zip_source_t* data =
        zip_source_buffer_fragment(archive.get(), parts, parts[1].length > 0 ? 2 : 1, 0);
    const zip_int64_t index =
        zip_file_add(archive.get(), concat(name, kSuffix).c_str(), data, ZIP_FL_ENC_GUESS);
    if (index < 0) {
      zip_source_free(data);
      refuse_to_write(path, concat("'", name, "': ", zip_strerror(archive.get())));
    }
    zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0);
    zip_file_set_mtime(archive.get(), index, kFixedTime, 0);
  }
  if (zip_close(archive.get()) != 0) refuse_to_write(path, zip_strerror(archive.get()));
  std::ignore = archive.release();
}

}  // namespace bromide::io

#else

namespace bromide::io {

constexpr const char* kNoLibzip = "this build has no libzip; use an .npy file for each array";

std::vector<NamedArray> decode_npz(const Source& source) { source.refuse(kNoLibzip); }

void write_npz(FileTransaction& /*files*/, const std::string& path,
               const std::vector<NamedArray>& /*arrays*/) {
  refuse_to_write(path, kNoLibzip);
}

}  // namespace bromide::io

#endif

namespace bromide {

std::vector<NamedArray> load_arrays(const std::string& path) {
  const MappedFile file(path);
  return io::decode_npz({path, file.bytes()});
}

void save_arrays(const std::vector<NamedArray>& arrays, const std::string& path) {
  FileTransaction files;
  io::write_npz(files, path, arrays);
  files.commit();
}

}  // namespace bromide
