#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <kiln/kiln.hpp>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>

#include "harness/check.hpp"

namespace bench {

namespace kl = kiln;
using Floats = kl::Tensor<float>;
using Doubles = kl::Tensor<double>;

inline Index count_of(const kl::Shape& shape) {
  Index count = 1;
  for (const Index extent : shape) count *= extent;
  return count;
}

/// Host memory that, unlike a `std::vector`, is first touched by all cores at once.
template <class T>
class HostArray {
 public:
  template <class Value>
  HostArray(Index count, const Value& value)
      : values_(std::make_unique_for_overwrite<T[]>(count)), count_(count) {
    for_all(count, [&](Index i) { values_[i] = static_cast<T>(value(i)); });
  }

  [[nodiscard]] T operator[](Index i) const { return values_[i]; }
  [[nodiscard]] std::span<T> span() const { return std::span(values_.get(), count_); }

 private:
  std::unique_ptr<T[]> values_;
  Index count_;
};

/// A result's elements. Throws if its shape is not the expected one.
template <class T>
HostArray<T> download(const kl::Tensor<T>& result, const kl::Shape& shape) {
  if (result.shape() != shape) {
    throw std::runtime_error("a result has the shape " + kl::to_string(result.shape()) + ", not " +
                             kl::to_string(shape));
  }
  HostArray<T> values(count_of(shape), [](Index) { return 0; });
  result.copy_to(values.span());
  return values;
}

/// Zeros in host memory that has no pages until it is read, so that any size is free to make.
template <class T>
kl::Tensor<T> untouched_zeros(const kl::Shape& shape) {
  const std::size_t bytes = count_of(shape) * sizeof(T);
  void* zeros = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (zeros == MAP_FAILED) throw std::runtime_error("there is no address space for an input");
  return kl::borrow<T>(zeros, shape, {.release = [=] { munmap(zeros, bytes); }});
}

/// Uniform values in [low, high) on the current device. Each is a function of its position, so a
/// reference reads them with `[]` and no copy stays on the host.
template <class T>
class Input {
 public:
  Input(const kl::Shape& shape, double low, double high, std::uint64_t seed)
      : low_(low), width_(high - low), first_(seed << 40) {
    const HostArray<T> values(count_of(shape), [this](Index i) { return (*this)[i]; });
    tensor_ = kl::tensor(std::span<const T>(values.span()), shape);
  }
  /// Zeros, for a program that is recorded but not run.
  explicit Input(const kl::Shape& shape) : tensor_(untouched_zeros<T>(shape)) {}

  [[nodiscard]] double operator[](Index i) const {
    const double unit = static_cast<double>(mix(first_ + i) >> 40) * 0x1p-24;
    return static_cast<T>(low_ + (width_ * unit));
  }
  [[nodiscard]] const kl::Tensor<T>& tensor() const { return tensor_; }
  operator const kl::Tensor<T>&() const { return tensor_; }

 private:
  double low_ = 0, width_ = 0;
  std::uint64_t first_ = 0;
  kl::Tensor<T> tensor_;
};

}  // namespace bench
