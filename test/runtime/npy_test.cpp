#include <sys/resource.h>

#include <csignal>

#include "fixtures.hpp"

namespace kiln::test {
namespace {

using namespace std::string_literals;

class Npy : public OnEveryDevice {
 protected:
  /// Writes a file by hand.
  const std::string& file(const std::string& header, const std::string& data, char version = 1) {
    std::string length(version == 1 ? 2 : 4, '\0');
    length[0] = static_cast<char>(header.size() + 1);
    write_file(path, "\x93NUMPY"s + version + '\0' + length + header + '\n' + data);
    return path;
  }
  static std::string header(const std::string& descr, const std::string& shape,
                            const std::string& fortran = "False") {
    return "{'descr': '" + descr + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }";
  }
  template <class... Ts>
  void expect_round_trips() {
    const auto check = [&]<class T>(T one) {
      save_npy(path, filled<T>({2, 1}, one));
      EXPECT_EQ(load_npy<T>(path).shape(), Shape({2, 1}));
      EXPECT_TRUE(load_npy<T>(path).to_vector() == std::vector<T>(2, one));
    };
    (check(Ts(1)), ...);
  }

  TemporaryFolder folder;
  std::string path = folder.path() / "x.npy";
};
KILN_ON_EVERY_DEVICE_FUSED(Npy);

TEST_P(Npy, IsWrittenAsNumPyWritesIt) {
  save_npy(path, tensor<std::int16_t>({1, -2}));
  const std::string dictionary = header("<i2", "(2,)");
  EXPECT_EQ(read_file(path), "\x93NUMPY\x01\x00\x76\x00"s + dictionary +
                                 std::string(117 - dictionary.size(), ' ') + "\n\x01\x00\xfe\xff"s);
}

TEST_P(Npy, KeepsEveryKindOfElementAndShape) {
  expect_round_trips<bool, std::int8_t, std::uint64_t, float16, bfloat16, std::complex<double>>();
  for (const Shape& shape : {Shape{}, Shape{0}, Shape{3, 0, 2}}) {
    save_npy(path, filled(shape, 7));
    EXPECT_EQ(load_npy<float>(path).shape(), shape);
    EXPECT_THAT(load_npy<float>(path).to_vector(), Each(7));
  }
}

TEST_P(Npy, IsReadInEveryVersionAndOrder) {
  for (const char version : {1, 2, 3}) {
    EXPECT_EQ(load_npy<std::int16_t>(file(header(">i2", "()"), "\x01\x02", version)).item(), 0x102);
  }
  EXPECT_EQ(
      load_npy<std::complex<float>>(file(header(">c8", "(1,)"), "\x3f\x80\0\0\x40\0\0\0"s)).item(),
      std::complex<float>(1, 2));
  const Tensor fortran =
      load_npy<std::uint8_t>(file(header("|u1", "(2, 3)", "True"), "\1\4\2\5\3\6"));
  EXPECT_EQ(fortran.shape(), Shape({2, 3}));
  EXPECT_THAT(fortran.to_vector(), ElementsAre(1, 2, 3, 4, 5, 6));
  file(R"({"shape":(2L,),"fortran_order":False,"descr":"|b1"})", "\0\xff"s);
  EXPECT_THAT(astype<int>(load_npy<bool>(path)).to_vector(), ElementsAre(0, 1));
}

TEST_P(Npy, OfAnotherTypeNamesBoth) {
  save_npy(path, filled<double>({1}, 0));
  EXPECT_THAT(
      [&] { return load_npy<float>(path); },
      ThrowsMessage<IoError>(AllOf(HasSubstr("float64"), HasSubstr("float32"), HasSubstr(path))));
}

TEST_P(Npy, ThatIsCutOrAbsurdIsRefusedBeforeAnyAllocation) {
  save_npy(path, filled({3}, 1));
  const std::string whole = read_file(path);
  reset_stats();
  for (std::size_t size = 0; size < whole.size(); ++size) {
    write_file(path, whole.substr(0, size));
    EXPECT_THROW((void)load_npy<float>(path), IoError) << size;
  }
  for (const std::string& bad :
       {header("<f4", "(1000000000000,)"), header("<f4", "(4294967296, 4294967296)"),
        header("<f4", "(99999999999999999999,)"), header("<f4", "(-1,)"), header("|O", "(1,)"),
        header("<f4", "(1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1)"), header("<f4", "(1,)", "1"),
        header("", "(1,)"), "{'descr': '<f4'}"s, "{'descr': [('a', '<f4')]}"s, "{'descr"s}) {
    EXPECT_THROW((void)load_npy<float>(file(bad, "1234")), IoError) << bad;
  }
  EXPECT_THROW((void)load_npy<float>(file(header("<f4", "()"), "1234", 4)), IoError);
  EXPECT_THROW((void)load_npy<float>(folder.path()), IoError);
  EXPECT_THROW((void)load_npy<float>(folder.path() / "missing"), IoError);
  EXPECT_EQ(stats().peak_bytes, stats().live_bytes);
}

TEST_P(Npy, IsReplacedWholeOrNotAtAll) {
  save_npy(path, filled({1}, 1));
  EXPECT_EQ(wait_for(start_child([&] {
              const DeviceScope cpu("cpu");
              std::signal(SIGXFSZ, SIG_IGN);
              const rlimit limit{1000, 1000};
              setrlimit(RLIMIT_FSIZE, &limit);
              return testing::Value([&] { save_npy(path, filled({1000}, 2)); },
                                    testing::Throws<IoError>());
            })),
            0);
  EXPECT_EQ(load_npy<float>(path).item(), 1);
  EXPECT_EQ(folder.files().size(), 1U);
  EXPECT_THROW(save_npy(folder.path(), filled({1}, 1)), IoError);
  EXPECT_THROW(save_npy(folder.path() / "missing" / "x.npy", filled({1}, 1)), IoError);

  std::filesystem::create_symlink(path, folder.path() / "link");
  save_npy(folder.path() / "link", filled({1}, 3));
  EXPECT_EQ(load_npy<float>(path).item(), 3);
}

}  // namespace
}  // namespace kiln::test
