// The CUDA C that Kiln prints, on the oldest and newest NVRTC that it supports and for each
// generation of GPU. NVRTC needs no GPU.

#include <gmock/gmock.h>

#include <filesystem>
#include <optional>

#include "codegen/c/print.hpp"
#include "ir/support.hpp"
#include "ir/text/parse.hpp"
#include "passes/compile.hpp"
#include "runtime/cuda/nvrtc.hpp"
#include "support/gpu_cases.hpp"
#include "support/source_file.hpp"

namespace kiln::detail::test {
namespace {

/// Every instruction on every type, and then the kernels whose threads work together most closely.
std::vector<std::string> make_sources() {
  std::vector<std::string> sources;
  for (const Case& test :
       {integer_operations(), float_operations(DType::f32), float_operations(DType::f64),
        accesses(), atomics(), control_flow(ir::cuda_target())}) {
    sources.push_back(codegen::c_text(test.kernel, ir::Language::cuda));
  }
  for (const std::string body :
       {"%x: u8[100000] = input(0)\n %0 = sort(%x, axis=0)\n %y = result(%0, 1)",
        "%x: f32[100001] = input(0)\n %y = scan.sum(%x, axis=0)"}) {
    const ir::Graph graph = ir::parse("kir 1\n" + body + "\n output %y");
    for (const ir::Step& step : passes::compile(graph, ir::cuda_target()).steps) {
      if (const auto* launch = std::get_if<ir::Launch>(&step.action))
        sources.push_back(codegen::c_text(*launch->kernel, ir::Language::cuda));
    }
  }
  return sources;
}

const std::vector<std::string>& sources() {
  static const std::vector<std::string> all = make_sources();
  return all;
}

TEST(CudaSamples, HoldEveryConstructThatIsNotPlainC) {
  for (const char* construct : {"min.NaN.f32",
                                "max.NaN.f32",
                                "cvt.f32.f16",
                                "cvt.rn.f16.f32",
                                "cvt.rn.bf16.f32",
                                "ld.global.L1::no_allocate",
                                "st.global.L1::no_allocate",
                                "@m ld.global",
                                "@m st.global",
                                ".v2.u",
                                ".v4.u32",
                                "ld.relaxed.gpu",
                                "st.relaxed.gpu",
                                "ld.acquire.gpu",
                                "st.release.gpu",
                                "prefetch.global",
                                "vote.sync.ballot",
                                "__ballot_sync",
                                "__shfl_sync",
                                "__syncthreads",
                                "__shared__",
                                "atomicAdd",
                                "atomicMin",
                                "atomicMax",
                                "atomicCAS",
                                "__umul64hi",
                                "__popcll"}) {
    EXPECT_TRUE(std::ranges::any_of(sources(), [&](const std::string& source) {
      return source.find(construct) != std::string::npos;
    })) << construct;
  }
}

#if KILN_WITH_CUDA

using runtime::cuda::Nvrtc;

struct Toolkit {
  std::string version;
  int architecture;
};

void PrintTo(const Toolkit& toolkit, std::ostream* out) {
  std::string name = toolkit.version;
  std::ranges::replace(name, '.', '_');
  *out << "nvrtc" << name << "_sm" << toolkit.architecture;
}

/// Version 13 is the machine's own, and the others are wheels that `./dev test --all` installs.
Nvrtc open_nvrtc(const std::string& version) {
  if (version == "13") return Nvrtc({13});
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(
           kiln::test::source_path(".venv/nvrtc-" + version + "/lib"), absent)) {
    const std::string path = entry.path() / "site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12";
    if (std::filesystem::exists(path))
      return Nvrtc(runtime::SharedLibrary({path}, "install it again"));
  }
  fail<DeviceError>("NVRTC {} is not in .venv; ./dev test --all installs it", version);
}

using OtherToolkits = testing::TestWithParam<Toolkit>;
INSTANTIATE_TEST_SUITE_P(, OtherToolkits,
                         testing::ValuesIn(std::vector<Toolkit>{{"12.0", 70},
                                                                {"12.0", 75},
                                                                {"12.0", 86},
                                                                {"12.0", 90},
                                                                {"12.8", 70},
                                                                {"12.8", 75},
                                                                {"12.8", 86},
                                                                {"12.8", 90},
                                                                {"12.8", 120},
                                                                {"13", 75},
                                                                {"13", 86},
                                                                {"13", 90},
                                                                {"13", 120}}),
                         testing::PrintToStringParamName());

TEST_P(OtherToolkits, CompileEverySampleToMachineCode) {
  std::optional<Nvrtc> nvrtc;
  try {
    nvrtc = open_nvrtc(GetParam().version);
  } catch (const DeviceError& error) {
    GTEST_SKIP() << error.what();
  }
  ASSERT_THAT(nvrtc->version(), testing::StartsWith(GetParam().version));
  for (const std::string& source : sources())
    EXPECT_TRUE(nvrtc->compile(source, {GetParam().architecture}).starts_with("\177ELF"));
}

#else

TEST(OtherToolkits, CompileEverySampleToMachineCode) { GTEST_SKIP() << "built without CUDA"; }

#endif

}  // namespace
}  // namespace kiln::detail::test
