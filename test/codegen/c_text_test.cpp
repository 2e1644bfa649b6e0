#include <gmock/gmock.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>
#include <filesystem>
#include <locale>
#include <optional>

#include "codegen/c/print.hpp"
#include "ir/kernel/builder.hpp"
#include "ir/kernel/print.hpp"
#include "ir/kernel/verify.hpp"
#include "kiln/error.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "support/gpu_cases.hpp"

namespace kiln::detail::test {
namespace {

using codegen::c_text;
using ir::Language;
using testing::HasSubstr;
using testing::Not;

/// y = max(x * (1 + 2^-23) + x, x) on masked, streaming vectors.
kernel::Kernel scale() {
  kernel::Builder b(128);
  const std::uint32_t x = b.array({});
  const std::uint32_t y = b.array({.written = true});
  const kernel::Value index = b.mul(b.thread_id(), b.integer(DType::i32, 4));
  const kernel::Value mask = b.less(index, b.parameter(DType::i32));
  const kernel::Value vector = b.load({x, 1, true, true}, index, 1024, 4, mask);
  std::vector<kernel::Value> lanes;
  for (int lane = 0; lane < 4; ++lane) {
    const kernel::Value v = b.extract(vector, lane);
    const kernel::Value product = b.mul(v, b.constant({DType::f32, 0x3f800001}));
    lanes.push_back(b.compute(ScalarOp::max, {b.add(product, v), v}));
  }
  b.store({y, 1, true}, index, 0, b.pack(lanes), mask);
  return b.finish("scale");
}

/// Sets the C and C++ locales to German, which it builds since few machines have it.
class DecimalComma {
 public:
  DecimalComma() {
    std::filesystem::create_directories(folder_);
    const std::string command = "localedef -i de_DE -f ISO-8859-1 '" + folder_ + "/de_DE'";
    if (std::system(command.c_str()) != 0) return;
    setenv("LOCPATH", folder_.c_str(), 1);
    std::locale::global(std::locale("de_DE"));
  }
  ~DecimalComma() {
    std::locale::global(std::locale::classic());
    unsetenv("LOCPATH");
    std::filesystem::remove_all(folder_);
  }

  static bool is_set() { return *std::localeconv()->decimal_point == ','; }

 private:
  std::string folder_ = testing::TempDir() + "kiln-locale-" + std::to_string(getpid());
};

TEST(CText, OpenClValuesAreNotConstantsForClangToEvaluate) {
  EXPECT_THAT(c_text(scale(), Language::cuda), HasSubstr("const bool v"));
  EXPECT_THAT(c_text(scale(), Language::opencl), Not(HasSubstr("const bool v")));
}

TEST(CText, DefinesOnlyWhatTheKernelUses) {
  EXPECT_THAT(c_text(scale(), Language::cuda), HasSubstr("f32 max_f32("));
  for (const char* unused : {"min_f32", "f64", "fp64", "atomic", "#include"}) {
    EXPECT_THAT(c_text(scale(), Language::cuda), Not(HasSubstr(unused)));
    EXPECT_THAT(c_text(scale(), Language::opencl), Not(HasSubstr(unused)));
  }
}

TEST(CText, OpenClReadsWhatItUpdatesAtomicallyWithAtomicsAlone) {
  EXPECT_THAT(c_text(atomics().kernel, Language::opencl), Not(HasSubstr("volatile")));
}

TEST(CText, RefusesWarpsInOpenCl) {
  EXPECT_THROW(c_text(control_flow(ir::cuda_target()).kernel, Language::opencl), InternalError);
}

TEST(CText, IsTheSameWithADecimalComma) {
  const auto texts = [] {
    return c_text(scale(), Language::cuda) + c_text(scale(), Language::opencl) + print(scale());
  };
  const std::string expected = texts();
  EXPECT_THAT(expected, HasSubstr("as_float(0x3f800001U)"));
  const DecimalComma locale;
  if (!DecimalComma::is_set()) GTEST_SKIP() << "localedef cannot build de_DE; install locales";
  EXPECT_EQ(texts(), expected);
}

#if KILN_WITH_CUDA

class CudaText : public testing::Test {
 protected:
  void SetUp() override {
    try {
      nvrtc.emplace();
    } catch (const DeviceError& error) {
      GTEST_SKIP() << error.what();
    }
  }

  std::string ptx(const kernel::Kernel& kernel, int architecture) {
    return nvrtc->compile(c_text(kernel, Language::cuda), {architecture, true});
  }

  std::optional<runtime::cuda::Nvrtc> nvrtc;
};

TEST_F(CudaText, CompilesToMachineCode) {
  const auto expect_cubin = [&](const Case& test, int architecture) {
    kernel::verify(test.kernel, ir::cuda_target());
    EXPECT_THAT(nvrtc->compile(c_text(test.kernel, Language::cuda), {architecture}),
                testing::StartsWith("\177ELF"));
  };
  for (const Case& test :
       {integer_operations(), float_operations(DType::f32), float_operations(DType::f64),
        accesses(), atomics(), control_flow(ir::cuda_target())}) {
    expect_cubin(test, 90);
  }
  expect_cubin(float_operations(DType::f32), 75);
}

TEST_F(CudaText, GivesTheIntendedInstructions) {
  const std::string code = ptx(scale(), 90);
  for (const char* wanted : {".maxntid 128", "@m ld.global.L1::no_allocate.v4.u32",
                             "@m st.global.v4.u32", "0f3F800001", "mul.rn.f32", "max.NaN.f32"}) {
    EXPECT_THAT(code, HasSubstr(wanted));
  }
  EXPECT_THAT(code, Not(HasSubstr("fma.")));
  EXPECT_THAT(ptx(scale(), 75), Not(HasSubstr("max.NaN")));
}

TEST_F(CudaText, GivesPtxForALaterArchitectureAndRefusesAnEarlierOne) {
  const std::string source = c_text(scale(), Language::cuda);
  EXPECT_THAT(nvrtc->compile(source, {.architecture = 990}), HasSubstr(".entry kiln_scale"));
  EXPECT_THROW((void)nvrtc->compile(source, {.architecture = 20}), DeviceError);
}

TEST_F(CudaText, ReportsTheCompilersLog) {
  EXPECT_THAT([&] { (void)nvrtc->compile("__global__ void f() { undeclared_name = 1; }", {}); },
              testing::ThrowsMessage<DeviceError>(HasSubstr("undeclared_name")));
}

TEST_F(CudaText, CompilesTheSameWithADecimalComma) {
  const kernel::Kernel kernel = float_operations(DType::f32).kernel;
  const std::string expected = ptx(kernel, 90);
  const DecimalComma locale;
  if (!DecimalComma::is_set()) GTEST_SKIP() << "localedef cannot build de_DE; install locales";
  EXPECT_TRUE(ptx(kernel, 90) == expected);
}

#else

TEST(CudaText, CompilesToMachineCode) { GTEST_SKIP() << "built without the CUDA headers"; }

#endif

}  // namespace
}  // namespace kiln::detail::test
