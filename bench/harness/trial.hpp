#pragma once

#include <functional>
#include <kiln/kiln.hpp>
#include <string>
#include <tuple>
#include <utility>

#include "harness/data.hpp"
#include "harness/report.hpp"
#include "harness/settings.hpp"

namespace bench {

/// One workload's turn: makes its inputs, then checks, times and reports it.
class Trial {
 public:
  Trial(const Settings& settings, Scale scale, Row row)
      : settings_(settings), scale_(scale), row_(std::move(row)) {}

  /// One of three sizes, as `size` in workloads.py.
  [[nodiscard]] Index size(Index gpu, Index cpu, Index check) const {
    return scale_ == Scale::gpu ? gpu : scale_ == Scale::cpu ? cpu : check;
  }
  /// The sizes that many workloads share: a line, the same elements as a matrix, and a square.
  [[nodiscard]] Index n() const { return size(1 << 27, 1 << 25, 1 << 13); }
  [[nodiscard]] Index rows() const { return n() / columns; }
  static constexpr Index columns = 4096;
  [[nodiscard]] Index side() const { return size(8192, 4096, 48); }

  /// The next input, in the order of workloads.py.
  template <class T = float>
  Input<T> input(const kl::Shape& shape, double low = -1, double high = 1) {
    if (!settings_.graphs.empty()) return Input<T>(shape);
    Input<T> input(shape, low, high, inputs_);
    save("in", inputs_++, input.tensor());
    return input;
  }

  /// Measures `program`, which gives a tensor or a tuple of them, fused and unfused. `check` takes
  /// those tensors, and throws if they are wrong.
  template <class Program, class Check>
  void run(Index min_bytes, const Program& program, const Check& check) {
    if (!settings_.graphs.empty()) {
      const auto text = [](const auto&... y) { return kl::dump(kl::Stage::graph, y...); };
      save_graph(std::apply(text, as_tuple(program())));
      return;
    }
    // As in Python, the last results live until the next have been started.
    decltype(as_tuple(program())) results;
    const auto call = [&] {
      auto next = as_tuple(program());
      std::apply([](const auto&... outputs) { kl::eval(outputs...); }, next);
      results = std::move(next);
    };
    const auto check_results = [&](bool fused) {
      std::apply(check, results);
      int number = 0;
      if (fused) std::apply([&](const auto&... y) { (save("out", number++, y), ...); }, results);
    };
    measure(min_bytes, {call, check_results, [&] { results = {}; }});
  }

  /// Measures work that the device does without Kiln's compiler.
  void run_baseline(Index min_bytes, const std::function<void()>& call);

  /// Reports that the workload could not be set up.
  void fail(const std::string& reason);
  [[nodiscard]] bool failed() const { return failed_; }

 private:
  struct Steps {
    std::function<void()> call;
    std::function<void(bool fused)> check;
    std::function<void()> release;
  };

  template <class T>
  static std::tuple<kl::Tensor<T>> as_tuple(kl::Tensor<T> one) {
    return std::tuple<kl::Tensor<T>>(std::move(one));
  }
  template <class... Ts>
  static std::tuple<Ts...> as_tuple(std::tuple<Ts...> several) {
    return several;
  }

  template <class T>
  void save(const char* role, int number, const kl::Tensor<T>& values) const {
    if (!settings_.save.empty()) kl::save_npy(file_name(role, number), values);
  }

  [[nodiscard]] std::string file_name(const char* role, int number) const;
  void save_graph(const std::string& text) const;
  void measure(Index min_bytes, const Steps& steps);
  void measure_as(const char* peer, bool fuse, const Steps& steps);
  void report(const Row& row);

  const Settings& settings_;
  Scale scale_;
  Row row_;
  int inputs_ = 0;
  bool failed_ = false;
};

}  // namespace bench
