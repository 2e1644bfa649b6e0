// Fourier transforms and their tables, in double precision. The transform is the textbook recursion
// of Cooley and Tukey on the least factor of the length, which for a prime is the definition.

#include "ir/fourier.hpp"
#include "ir/interpret/primitives.hpp"

namespace kiln::detail::ir::interpreter {
namespace {

using Complex = std::complex<double>;
using Row = std::vector<Complex>;

class Transform {
 public:
  explicit Transform(std::int64_t length) : roots_(length), terms_(length) {
    for (std::int64_t k = 0; k < length; ++k) roots_[k] = root_of_unity(k, length);
  }

  Row operator()(const Row& x) {
    Row y(x.size());
    combine(x.data(), 1, y);
    return y;
  }

 private:
  /// Transforms every `stride`th element from `x` on.
  void combine(const Complex* x, std::size_t stride, std::span<Complex> y) {
    if (y.size() == 1) {
      y[0] = *x;
      return;
    }
    std::size_t factor = 2;
    while (y.size() % factor != 0) ++factor;
    const std::size_t part = y.size() / factor;
    for (std::size_t r = 0; r < factor; ++r)
      combine(x + (r * stride), stride * factor, y.subspan(r * part, part));
    for (std::size_t first = 0; first < part; ++first) {
      for (std::size_t r = 0; r < factor; ++r) terms_[r] = y[first + (r * part)];
      for (std::size_t k = first; k < y.size(); k += part) {
        y[k] = terms_[0];
        for (std::size_t r = 1, power = k; r < factor; ++r, power += k) {
          if (power >= y.size()) power -= y.size();
          y[k] += terms_[r] * roots_[power * stride];
        }
      }
    }
  }

  Row roots_, terms_;
};

Complex value_of(const Element& x) {
  return {x.real.as_double(), x.is_complex() ? x.imag.as_double() : 0};
}

Element element_of(Complex z, DType dtype) {
  Element element{Literal::floating(real_type(dtype), z.real())};
  if (is_complex(dtype)) element.imag = Literal::floating(real_type(dtype), z.imag());
  return element;
}

Complex chirp_at(std::int64_t j, std::int64_t length) { return root_of_unity(j * j, 2 * length); }

Row chirp_filter(std::int64_t length, std::int64_t extent) {
  Row taps(extent);
  for (std::int64_t j = 0; j < length; ++j) {
    taps[j] = taps[(extent - j) % extent] =
        std::conj(chirp_at(j, length)) / static_cast<double>(extent);
  }
  return Transform(extent)(taps);
}

}  // namespace

Results run(const op::Fourier& fourier, const Type& type, Operands operands) {
  using enum op::FourierKind;
  const HostTensor& x = *operands[0];
  Results results{HostTensor(type)};
  if (type.count() == 0) return results;
  const std::int64_t taken = x.type.shape[fourier.axis];
  const std::int64_t given = type.shape[fourier.axis];
  const std::int64_t n = std::max(taken, given);
  const bool reversed = fourier.kind == backward || fourier.kind == real_backward;

  Transform transform(n);
  Row row(n);
  Shape rows = type.shape;
  rows[fourier.axis] = 1;
  for_each_index(rows, [&](Index index, std::int64_t /*position*/) {
    std::int64_t& j = index[fourier.axis];
    for (j = 0; j < n; ++j) {
      row[j] = j < taken ? value_of(element_at(x, index)) : std::conj(row[n - j]);
      if (fourier.kind == real_backward && 2 * j % n == 0) row[j].imag(0);
    }
    const Row y = transform(row);
    for (j = 0; j < given; ++j) {
      results[0].set(position_of(index, type.shape),
                     element_of(y[reversed ? (n - j) % n : j], type.dtype));
    }
  });
  return results;
}

Results run(const op::Twiddles& table, const Type& type, Operands /*operands*/) {
  using enum op::TwiddleKind;
  const Row spectrum = table.kind == filter ? chirp_filter(table.length, type.count()) : Row();
  const auto entry = [&](const Index& index) {
    if (table.kind == filter) return spectrum[index[0]];
    if (table.kind == chirp) return chirp_at(index[0], table.length);
    std::int64_t power = 1;
    for (const std::int64_t i : index) power *= i;
    return root_of_unity(power, table.length);
  };
  Results results(2, HostTensor(type));
  for_each_index(type.shape, [&](const Index& index, std::int64_t position) {
    const Complex z = entry(index);
    results[0].set(position, element_of(z.real(), type.dtype));
    results[1].set(position, element_of(z.imag(), type.dtype));
  });
  return results;
}

}  // namespace kiln::detail::ir::interpreter
