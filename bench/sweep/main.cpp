// Memory-bound programs at awkward sizes, each as a share of the bandwidth of a plain copy.

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <kiln/kiln.hpp>
#include <string>
#include <utility>

namespace {

namespace kl = kiln;
using Floats = kl::Tensor<float>;
using Index = std::int64_t;

/// The best of nine batches.
double seconds_per_call(const std::function<void()>& call, int calls) {
  call();
  kl::synchronize();
  double best = 1e9;
  for (int batch = 0; batch < 9; ++batch) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    kl::synchronize();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    best = std::min(best, time.count() / calls);
  }
  return best;
}

class Sweep {
 public:
  Sweep(Index count, std::string only, bool unfused)
      : n(count),
        only_(std::move(only)),
        unfused_(unfused),
        calls_(kl::current_device().is_gpu() ? 10 : 1) {
    const Floats x = input({n});
    copy_ = 8.0 * static_cast<double>(n) / seconds_per_call([&] { kl::eval(-x); }, calls_);
    fmt::print("copy: {:.0f} GB/s\n", copy_ / 1e9);
  }

  static Floats input(const kl::Shape& shape) {
    const Floats x = kl::Philox{1}.uniform<float>(shape);
    kl::eval(x);
    return x;
  }

  /// Times `f` on one input of that shape. The bytes are those of the input and of the result.
  template <class T = float, class F>
  void point(const std::string& name, const kl::Shape& shape, F f) {
    if (name.find(only_) == std::string::npos) return;
    const kl::Tensor x = kl::astype<T>(input(shape) * 10);
    kl::eval(x);
    const auto bytes = static_cast<double>((x.size() * sizeof(T)) +
                                           (f(x).size() * sizeof(kl::value_t<decltype(f(x))>)));
    report(name, shape, bytes, [&] { kl::eval(f(x)); });
  }

  const Index n;

 private:
  void report(const std::string& name, const kl::Shape& shape, double bytes,
              const std::function<void()>& call) const {
    const double fused = seconds_per_call(call, calls_);
    fmt::print("{:<14} {:<20} {:4.0f}%", name, kl::to_string(shape), 100 * bytes / fused / copy_);
    if (unfused_) {
      const kl::OptionsScope scope{{.fuse = false}};
      fmt::print("  {:.2f}x unfused", seconds_per_call(call, calls_) / fused);
    }
    fmt::print("\n");
  }

  std::string only_;
  bool unfused_;
  int calls_;
  double copy_ = 0;
};

void row_lengths(Sweep& sweep) {
  const auto each = [&](const std::string& name, const std::function<Floats(const Floats&)>& f) {
    for (const Index length : {3, 10, 17, 64, 101, 257, 1000, 4099, 30011, 1000003}) {
      sweep.point(name, {sweep.n / length, length}, f);
    }
  };
  each("softmax", [](const Floats& x) {
    const auto e = kl::exp(x - kl::max(x, 1, kl::keepdims));
    return e / kl::sum(e, 1, kl::keepdims);
  });
  each("row_sum", [](const Floats& x) { return kl::sum(x, 1); });
  each("column_sum", [](const Floats& x) { return kl::sum(x, 0); });
  each("row_scan", [](const Floats& x) { return kl::cumsum(x, 1); });
  each("column_scan", [](const Floats& x) { return kl::cumsum(x, 0); });
  each("broadcast", [](const Floats& x) { return x * x(0); });
  each("transpose", [](const Floats& x) { return kl::transpose(x); });
}

void other_shapes(Sweep& sweep) {
  using kl::slice;
  for (const Index inner : {3, 64, 1001}) {
    const kl::Shape shape{sweep.n / inner / 100, 100, inner};
    sweep.point("middle_sum", shape, [](const Floats& x) { return kl::sum(x, 1); });
    sweep.point("middle_scan", shape, [](const Floats& x) { return kl::cumsum(x, 1); });
  }
  sweep.point("slice", {sweep.n}, [](const Floats& x) { return x(slice(1, -2)) * 2; });
  sweep.point("slice", {sweep.n / 1001, 1001},
              [](const Floats& x) { return x(slice(), slice(3, {})) * 2; });
  for (const Index side : {256, 301}) {
    sweep.point("stencil_3d", {sweep.n / side / side, side, side}, [](const Floats& x) {
      Floats sum = -6 * x;
      for (const int axis : {0, 1, 2}) sum += kl::roll(x, 1, axis) + kl::roll(x, -1, axis);
      return sum;
    });
  }
}

template <class T>
void width(Sweep& sweep, const std::string& name) {
  sweep.point<T>("map_" + name, {sweep.n}, [](const kl::Tensor<T>& x) { return x + x; });
  sweep.point<T>("max_" + name, {sweep.n / 4096, 4096},
                 [](const kl::Tensor<T>& x) { return kl::max(x, 1); });
}

}  // namespace

int main(int argc, char** argv) try {
  CLI::App app{"Times memory-bound programs at awkward sizes, as shares of a copy's bandwidth."};
  std::string device_name;
  std::string only;
  bool unfused = false;
  app.add_option("--device", device_name, "cpu, cuda, opencl or an id; the best if left out");
  app.add_option("--only", only, "Programs whose name holds this text");
  app.add_flag("--unfused", unfused, "Also give the speed-up over unfused kernels");
  CLI11_PARSE(app, argc, argv);

  const kl::Device device = device_name.empty() ? kl::current_device() : kl::device(device_name);
  const kl::DeviceScope scope{device};
  Sweep sweep(device.is_gpu() ? 1 << 27 : 1 << 24, only, unfused);
  row_lengths(sweep);
  other_shapes(sweep);
  width<std::uint8_t>(sweep, "u8");
  width<kl::float16>(sweep, "f16");
  width<double>(sweep, "f64");
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "kiln-sweep: {}\n", error.what());
  return 1;
}
