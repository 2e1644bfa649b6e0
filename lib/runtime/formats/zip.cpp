// libzip reads and writes the archives. It believes the sizes that a directory gives, so they are
// checked here against what the file could hold.

#include "runtime/formats/zip.hpp"

#include <zip.h>

#include <array>
#include <exception>

#include "ir/support.hpp"

namespace kiln::detail::runtime {
namespace {

/// The fixed parts of an entry's two headers, and of the record that ends an archive.
constexpr std::uint64_t header_bytes = 30 + 46, end_record_bytes = 22;
/// Deflate needs two bits for its longest match, of 258 bytes.
constexpr std::uint64_t deflate_limit = 1032;

struct ZipError : zip_error_t {
  explicit ZipError(int code = ZIP_ER_OK) : zip_error_t() { zip_error_init_with_code(this, code); }
  ZipError(const ZipError&) = delete;
  ZipError& operator=(const ZipError&) = delete;
  ~ZipError() { zip_error_fini(this); }
};

class EntryReader final : public Reader {
 public:
  EntryReader(zip_t* archive, const ZipArchive::Entry& entry)
      : file_(zip_fopen_index(archive, entry.index, 0), zip_fclose) {
    if (!file_) fail<IoError>("it cannot be unpacked: {}", zip_strerror(archive));
    left_ = entry.bytes;
  }

 private:
  std::int64_t unpack(void* data, std::int64_t bytes) {
    const zip_int64_t count = zip_fread(file_.get(), data, bytes);
    if (count < 0) fail<IoError>("it is damaged: {}", zip_file_strerror(file_.get()));
    return count;
  }

  void fetch(void* data, std::int64_t bytes) override {
    if (unpack(data, bytes) != bytes) fail<IoError>("it unpacks to fewer bytes than it claims");
    char extra = 0;
    if (bytes > 0 && bytes == left_ && unpack(&extra, 1) != 0) {
      fail<IoError>("it unpacks to more bytes than it claims");
    }
  }

  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
};

void check_sizes(const zip_stat_t& entry) {
  if (entry.comp_method != ZIP_CM_STORE && entry.comp_method != ZIP_CM_DEFLATE) {
    fail<IoError>("its entry '{}' is packed by method {}, and not by deflate", excerpt(entry.name),
                  entry.comp_method);
  }
  if (entry.size > entry.comp_size * (entry.comp_method == ZIP_CM_STORE ? 1 : deflate_limit)) {
    fail<IoError>("its entry '{}' claims {} bytes, which {} cannot unpack to", excerpt(entry.name),
                  entry.size, entry.comp_size);
  }
}

/// A new archive as libzip's callback sees it, which writes to an open file.
struct Sink {
  zip_int64_t serve(void* data, zip_uint64_t length, zip_source_cmd_t command) {
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_STAT:  // this is how a source says that it does not exist yet
        zip_error_set(&error, ZIP_ER_READ, ENOENT);
        return -1;
      case ZIP_SOURCE_ERROR: return zip_error_to_data(&error, data, length);
      case ZIP_SOURCE_WRITE:
        file.write({static_cast<const char*>(data), length});
        return static_cast<zip_int64_t>(length);
      case ZIP_SOURCE_SEEK_WRITE: {
        const auto* to = static_cast<const zip_source_args_seek_t*>(data);
        file.seek(to->offset, to->whence);
        return 0;
      }
      case ZIP_SOURCE_TELL_WRITE: return file.seek(0, SEEK_CUR);
      default: return 0;
    }
  }

  /// An exception must not pass through libzip, so it waits here.
  static zip_int64_t callback(void* self, void* data, zip_uint64_t length,
                              zip_source_cmd_t command) {
    Sink& sink = *static_cast<Sink*>(self);
    try {
      return sink.serve(data, length, command);
    } catch (...) {
      sink.failure = std::current_exception();
      zip_error_set(&sink.error, ZIP_ER_WRITE, EIO);
      return -1;
    }
  }

  const File& file;
  ZipError error{};
  std::exception_ptr failure = nullptr;
};

void add_entry(zip_t* archive, const ZipItem& item) {
  const auto refuse = [&](std::string_view reason) {
    fail<IoError>("cannot add '{}': {}", excerpt(item.name), reason);
  };
  if (item.name.size() > ZIP_UINT16_MAX || item.name.find('\0') != std::string::npos) {
    refuse("a name has at most 65535 bytes, none of which is zero");
  }
  const auto fragment = [](std::string_view bytes) {
    return zip_buffer_fragment_t{reinterpret_cast<zip_uint8_t*>(const_cast<char*>(bytes.data())),
                                 bytes.size()};
  };
  const std::array parts{fragment(item.head), fragment(item.body)};
  zip_source_t* source =
      zip_source_buffer_fragment(archive, parts.data(), item.body.empty() ? 1 : 2, 0);
  if (source == nullptr) refuse(zip_strerror(archive));
  const zip_int64_t index = zip_file_add(archive, item.name.c_str(), source, ZIP_FL_ENC_UTF_8);
  if (index < 0) {
    zip_source_free(source);
    refuse(zip_error_code_zip(zip_get_error(archive)) == ZIP_ER_INVAL ? "its name is not UTF-8"
                                                                      : zip_strerror(archive));
  }
  constexpr zip_uint16_t first_of_january_1980 = (1 << 5) + 1;  // as NumPy dates its entries
  if (zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) != 0 ||
      zip_file_set_dostime(archive, index, 0, first_of_january_1980, 0) != 0) {
    refuse(zip_strerror(archive));
  }
}

}  // namespace

ZipArchive::ZipArchive(const std::string& path) : archive_(nullptr, zip_discard) {
  FileReader file(path);
  auto room = static_cast<std::uint64_t>(file.left());
  file.require(end_record_bytes);
  if (file.text(6) == "\x93NUMPY") fail<IoError>("it is a single .npy file: use load_npy");
  int code = ZIP_ER_OK;
  archive_.reset(zip_open(path.c_str(), ZIP_RDONLY, &code));
  if (code == ZIP_ER_NOZIP) fail<IoError>("it is not a ZIP archive, or is cut short");
  if (ZipError error(code); !archive_)
    fail<IoError>("it is damaged: {}", zip_error_strerror(&error));

  const auto take = [&](std::uint64_t bytes) {
    if (bytes > room) fail<IoError>("its entries overlap, or reach past its end");
    room -= bytes;
  };
  take(end_record_bytes);
  const auto count = static_cast<std::uint64_t>(zip_get_num_entries(archive_.get(), 0));
  for (std::uint64_t index = 0; index < count; ++index) {
    zip_stat_t entry;
    const char* raw_name = zip_get_name(archive_.get(), index, ZIP_FL_ENC_RAW);
    if (raw_name == nullptr || zip_stat_index(archive_.get(), index, 0, &entry) != 0) {
      fail<IoError>("it is damaged: {}", zip_strerror(archive_.get()));
    }
    take(header_bytes + (2 * std::string_view(raw_name).size()));
    take(entry.comp_size);
    check_sizes(entry);
    if (std::string_view(entry.name).ends_with('/')) continue;
    entries_.push_back({index, entry.name, static_cast<std::int64_t>(entry.comp_size),
                        static_cast<std::int64_t>(entry.size)});
  }
}

std::unique_ptr<Reader> ZipArchive::open(const Entry& entry) const {
  return std::make_unique<EntryReader>(archive_.get(), entry);
}

void write_zip(const File& file, std::span<const ZipItem> items) {
  // libzip writes nothing at all for an archive that has no entries.
  if (items.empty()) return file.write(std::string("PK\5\6").append(end_record_bytes - 4, '\0'));

  Sink sink{file};
  ZipError error;
  zip_source_t* source = zip_source_function_create(Sink::callback, &sink, &error);
  std::unique_ptr<zip_t, void (*)(zip_t*)> archive(
      source != nullptr ? zip_open_from_source(source, ZIP_CREATE, &error) : nullptr, zip_discard);
  if (!archive) {
    zip_source_free(source);
    fail<IoError>("cannot start an archive: {}", zip_error_strerror(&error));
  }
  for (const ZipItem& item : items) add_entry(archive.get(), item);
  if (zip_close(archive.get()) != 0) {
    if (sink.failure) std::rethrow_exception(sink.failure);
    fail<IoError>("cannot write the archive: {}", zip_strerror(archive.get()));
  }
  std::ignore = archive.release();  // closing it has freed it
}

}  // namespace kiln::detail::runtime
