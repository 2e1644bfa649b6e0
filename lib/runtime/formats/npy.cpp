#include "runtime/formats/npy.hpp"

#include "ir/support.hpp"
#include "kiln/npy.hpp"
#include "runtime/formats/writer.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/interop/external_types.hpp"

namespace kiln::detail {
namespace runtime {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::uint64_t longest_header = 1 << 20;

}  // namespace

NpyHeader read_npy_header(Reader& reader) {
  const std::string start = reader.text(magic.size());
  if (start.starts_with("PK")) fail<IoError>("it is not a .npy file but an archive: use load_npz");
  if (start != magic) fail<IoError>("it is not a .npy file");
  const std::uint64_t major = reader.little_endian(1);
  const std::uint64_t minor = reader.little_endian(1);
  if (major < 1 || major > 3 || minor != 0) {
    fail<IoError>("its format has the unknown version {}.{}", major, minor);
  }
  const std::uint64_t length = reader.little_endian(major == 1 ? 2 : 4);
  if (length > longest_header) fail<IoError>("its header claims to be {} bytes long", length);
  const NpyHeader header = parse_npy_header(reader.text(static_cast<std::int64_t>(length)));
  if (!checked_bytes(header.type)) {
    fail<IoError>("no tensor can have its shape {}", to_string(header.type.shape));
  }
  reader.require(header.type.bytes());
  return header;
}

Handle read_npy_elements(Reader& reader, const NpyHeader& header) {
  const ir::Type& type = header.type;
  if (!header.fortran_order || type.shape.size() < 2) {
    return reader.tensor(type, header.byte_swapped);
  }
  ir::Type stored{type.dtype};
  ir::op::Transpose reversal;
  for (std::size_t axis = type.shape.size(); axis-- > 0;) {
    stored.shape.push_back(type.shape[axis]);
    reversal.permutation.push_back(static_cast<std::int64_t>(axis));
  }
  Handle transposed = reader.tensor(stored, header.byte_swapped);
  return record(std::move(reversal), type, {&transposed, 1});
}

std::string npy_preamble(const ir::Type& type) {
  constexpr std::int64_t fixed = magic.size() + 4;
  const std::string header = format_npy_header(type);
  const std::int64_t length = round_up(fixed + std::ssize(header) + 1, 64) - fixed;
  return fmt::format("{}\x01{}{}{}{:<{}}\n", magic, '\0', static_cast<char>(length & 0xff),
                     static_cast<char>(length >> 8), header, length - 1);
}

}  // namespace runtime

Handle load_npy(const std::string& path, std::optional<DType> dtype) {
  using namespace runtime;
  return in_context(fmt::format("load_npy('{}')", path), [&] {
    FileReader reader(path);
    const NpyHeader header = read_npy_header(reader);
    if (dtype && *dtype != header.type.dtype) {
      fail<IoError>("it holds {}, not {}", numpy_name(header.type.dtype), numpy_name(*dtype));
    }
    return read_npy_elements(reader, header);
  });
}

void save_npy(const std::string& path, const Handle& value) {
  using namespace runtime;
  const HostElements elements(value);
  in_context(fmt::format("save_npy('{}')", path), [&] {
    save_file(path, [&](const File& file) {
      file.write(npy_preamble(type_of(value)));
      file.write(elements.bytes());
    });
  });
}

}  // namespace kiln::detail
