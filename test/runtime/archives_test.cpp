// The files in test/fuzz/data were written by NumPy 2.4 and safetensors 0.8.

#include <sys/resource.h>

#include <csignal>
#include <cstring>

#include "fixtures.hpp"
#include "support/source_file.hpp"

namespace kiln::test {
namespace {

using namespace std::string_literals;
using Tensors = std::map<std::string, AnyTensor>;

struct Format {
  Tensors (*load)(const std::string&);
  void (*save)(const std::string&, const Tensors&);
};
constexpr Format npz{load_npz, save_npz}, safetensors{load_safetensors, save_safetensors};

template <class T>
std::string patched(std::string bytes, std::size_t at, T value) {
  return bytes.replace(at, sizeof value, reinterpret_cast<const char*>(&value), sizeof value);
}

class Archives : public OnEveryDevice {
 protected:
  static void expect_samples(const Tensors& tensors) {
    EXPECT_EQ(tensors.at("weights").shape(), Shape({2, 3}));
    EXPECT_THAT(tensors.at("weights").as<float>().to_vector(), ElementsAre(0, 1, 2, 3, 4, 5));
    EXPECT_EQ(tensors.at("layer/größe").as<std::int64_t>().item(), 7);
    EXPECT_THAT(tensors.at("../mask").astype<int>().to_vector(), ElementsAre(1, 0));
    EXPECT_EQ(tensors.at("nothing").as<float16>().shape(), Shape({0, 3}));
    EXPECT_EQ(tensors.at("wave").as<std::complex<float>>().item(), std::complex<float>(1, 2));
  }

  void expect_refused(const Format& format, const std::string& bytes, const std::string& reason) {
    write_file(path, bytes);
    reset_stats();
    EXPECT_THAT([&] { return format.load(path); },
                ThrowsMessage<IoError>(AllOf(HasSubstr(path), HasSubstr(reason))));
    EXPECT_EQ(stats().peak_bytes, stats().live_bytes) << reason;
  }

  TemporaryFolder folder;
  std::string path = folder.path() / "tensors";
};
KILN_ON_EVERY_DEVICE_FUSED(Archives);

TEST_P(Archives, AreReadAsTheirLibrariesWriteThem) {
  expect_samples(load_npz(source_path("test/fuzz/data/plain.npz")));
  expect_samples(load_safetensors(source_path("test/fuzz/data/library.safetensors")));
  const Tensors packed = load_npz(source_path("test/fuzz/data/packed.npz"));
  expect_samples(packed);
  EXPECT_EQ(packed.at("zeros").as<std::uint8_t>().to_vector(), std::vector<std::uint8_t>(20000));
}

TEST_P(Archives, KeepNamesTypesAndPendingValues) {
  Tensors tensors = load_npz(source_path("test/fuzz/data/plain.npz"));
  tensors["\"quoted\"\n.npy"] = filled<bfloat16>({3}, bfloat16(2));
  tensors[""] = filled<std::uint16_t>({}, 4) + 1;
  for (const Format& format : {npz, safetensors}) {
    format.save(path, tensors);
    const Tensors again = format.load(path);
    EXPECT_EQ(again.size(), tensors.size());
    expect_samples(again);
    EXPECT_TRUE(again.at("\"quoted\"\n.npy").holds<bfloat16>());
    EXPECT_THAT(again.at("\"quoted\"\n.npy").astype<float>().to_vector(), ElementsAre(2, 2, 2));
    EXPECT_EQ(again.at("").as<std::uint16_t>().item(), 5);
    format.save(path, {});
    EXPECT_TRUE(format.load(path).empty());
  }
  EXPECT_EQ(folder.files().size(), 1U);
}

TEST_P(Archives, SafetensorsAreWrittenWidestFirst) {
  save_safetensors(path, {{"a", filled<std::int8_t>({1}, 3)}, {"b", filled<std::int16_t>({}, 1)}});
  EXPECT_EQ(read_file(path), "\x70\0\0\0\0\0\0\0"s +
                                 R"({"b":{"dtype":"I16","shape":[],"data_offsets":[0,2]},)"
                                 R"("a":{"dtype":"I8","shape":[1],"data_offsets":[2,3]}}       )" +
                                 "\1\0\3"s);
}

TEST_P(Archives, ThatAreCutAreRefused) {
  for (const auto& [format, name] :
       {std::pair{npz, "packed.npz"}, {safetensors, "library.safetensors"}}) {
    const std::string whole = source_file("test/fuzz/data/"s + name);
    for (std::size_t size = 0; size < whole.size(); size += 7) {
      expect_refused(format, whole.substr(0, size), "cut short");
    }
    EXPECT_THROW((void)format.load(folder.path()), IoError);
  }
}

TEST_P(Archives, NpzWhoseDirectoryLiesIsRefused) {
  // The first entry is 20,000 zeros. These are fields of its record in the directory.
  const std::string packed = source_file("test/fuzz/data/packed.npz");
  const std::size_t record = packed.find("PK\1\2");
  const std::size_t method = record + 10, checksum = record + 16, packed_size = record + 20,
                    size = record + 24;
  expect_refused(npz, patched(packed, size, 0x7fffffff), "cannot unpack to");
  expect_refused(npz, patched(packed, size, 30000), "but its header says 20000");
  expect_refused(npz, patched(packed, size, 128), "unpacks to more");
  expect_refused(npz, patched(packed, checksum, 1), "damaged");
  expect_refused(npz, patched(packed, packed_size, 900), "overlap");
  expect_refused(npz, patched(packed, method, std::int16_t{12}), "method 12");

  save_npz(path, {{"first", filled({9}, 1)}, {"other", filled({9}, 2)}});
  std::string two = read_file(path);
  expect_refused(npz, std::string(two).replace(two.rfind("other"), 5, "first"), "two entries");
  expect_refused(npz, two.replace(two.rfind("<f4"), 3, "<U1"),
                 "the entry 'other.npy': it holds '<U1'");
  expect_refused(npz, source_file("test/fuzz/data/plain.npy"), "use load_npy");
}

TEST_P(Archives, SafetensorsWhoseHeaderLiesAreRefused) {
  const auto entry = [](const char* name, const char* type, const char* shape,
                        const char* offsets) {
    return "\""s + name + R"(":{"dtype":")" + type + R"(","shape":[)" + shape +
           R"(],"data_offsets":[)" + offsets + "]}";
  };
  const auto refused = [&](const std::string& members, const std::string& reason) {
    const std::string header = '{' + members + '}';
    expect_refused(safetensors, patched(std::string(8, 0), 0, header.size()) + header + "12345678",
                   reason);
  };
  const std::string a = entry("a", "F32", "1", "0,4");
  refused(a, "4 bytes follow");
  refused(a + ',' + a, "twice");
  refused(a + ',' + entry("b", "F32", "1", "2,6"), "overlaps");
  refused(entry("a", "F32", "1", "4,8"), "gap");
  refused(entry("a", "F32", "3", "0,8"), "do not span");
  refused(entry("a", "U8", "1000000000000", "0,1000000000000"), "cut short");
  refused(entry("a", "U8", "4294967296,4294967296", "0,0"), "no tensor can have");
  refused(entry("a", "U8", "-8", "0,8"), "not a list of sizes");
  refused(entry("a", "U8", "8.0", "0,8"), "not a list of sizes");
  refused(entry("a", "F8_E4M3", "8", "0,8"), "the tensor 'a': it holds 'F8_E4M3'");
  refused(R"("a":[])", "not described by an object");
  refused(R"("__metadata__":)" + std::string(100000, '['), "too deeply");
  refused(R"("a)", "damaged");
  expect_refused(safetensors, "version https://git-lfs.github.com/spec/v1\n", "Git LFS");
}

TEST_P(Archives, AreReplacedWholeOrNotAtAll) {
  for (const Format& format : {npz, safetensors}) {
    format.save(path, {{"x", filled({1}, 1)}});
    EXPECT_EQ(wait_for(start_child([&] {
                const DeviceScope cpu("cpu");
                std::signal(SIGXFSZ, SIG_IGN);
                const rlimit limit{1000, 1000};
                setrlimit(RLIMIT_FSIZE, &limit);
                return testing::Value([&] { format.save(path, {{"x", filled({1000}, 2)}}); },
                                      ThrowsMessage<IoError>(HasSubstr("too large")));
              })),
              0);
    EXPECT_THAT([&] { format.save(path, {{"\xff", filled({1}, 2)}}); },
                ThrowsMessage<IoError>(HasSubstr("UTF-8")));
    EXPECT_THROW(format.save(path, {{"x", take(filled({1}, 2), filled<int>({1}, 5))}}), IndexError);
    EXPECT_EQ(format.load(path).at("x").as<float>().item(), 1);
    EXPECT_EQ(folder.files().size(), 1U);
  }
  EXPECT_THROW(save_npz(path, {{"a\0b"s, filled({1}, 2)}}), IoError);
  EXPECT_THROW(save_safetensors(path, {{"__metadata__", filled({1}, 2)}}), IoError);
  EXPECT_THROW(save_safetensors(path, {{"z", filled<std::complex<double>>({1}, 2)}}), IoError);
}

}  // namespace
}  // namespace kiln::test
