// Whole programs as their users write them. They are those of apps.py, statement for statement, and
// stay as they are: Kiln is what gets faster.

#include <cmath>

#include "suites/support/measure.hpp"

namespace bench {
namespace {

using kl::slice;

const auto all = slice(), inner = slice(1, -1);
const auto head = slice({}, -1), tail = slice(1, {});

template <class T>
kl::Tensor<T> around(const kl::Tensor<T>& u) {
  return u(slice({}, -2), inner) + u(slice(2, {}), inner) + u(inner, slice({}, -2)) +
         u(inner, slice(2, {}));
}

F heat_plate(F u) {
  for (int step = 0; step < 100; ++step) u(inner, inner) = 0.6 * u(inner, inner) + 0.1 * around(u);
  return u;
}

D pressure(D u, const D& f) {
  for (int step = 0; step < 1000; ++step) {
    u(inner, inner) = 0.25 * (around(u) - 1e-3 * f(inner, inner));
    u(all, 0) = u(all, 1);
    u(all, -1) = u(all, -2);
    u(0) = u(1);
    u(-1) = 0.0;
  }
  return u;
}

std::vector<D> maxwell(D ex, D ey, D h) {
  for (int step = 0; step < 50; ++step) {
    ex(tail) += 0.5 * (h(tail) - h(head));
    ey(all, tail) -= 0.5 * (h(all, tail) - h(all, head));
    h(head, head) += 0.5 * ((ex(tail, head) - ex(head, head)) - (ey(head, tail) - ey(head, head)));
  }
  return {ex, ey, h};
}

F lattice_boltzmann(const F& start) {
  F f = 1 + 0.1 * start;
  for (int step = 0; step < 20; ++step) {
    const F rho = kl::sum(f, 0);
    const F uy = (f(6) + f(7) + f(8) - f(0) - f(1) - f(2)) / rho;
    const F ux = (f(2) + f(5) + f(8) - f(0) - f(3) - f(6)) / rho;
    std::vector<F> planes;
    for (int i = 0; i < 9; ++i) {
      const int y = i / 3 - 1, x = i % 3 - 1;
      const F along = 3 * (y * uy + x * ux);
      const double weight = (4.0 / 9) / std::pow(4, std::abs(y) + std::abs(x));
      const F rest = weight * rho * (1 + along + 0.5 * along * along - 1.5 * (ux * ux + uy * uy));
      planes.push_back(kl::roll(f(i) + 0.8 * (rest - f(i)), {y, x}, {0, 1}));
    }
    f = kl::stack(planes);
  }
  return f;
}

D tridiagonal(const D& lower, D d) {
  const auto n = d.shape()[-1];
  const auto at = kl::ellipsis;
  D c = 0 * d + 0.25;
  for (std::int64_t i = 1; i < n; ++i) {
    const D scale = 1 / (4 - lower(at, i) * c(at, i - 1));
    c(at, i) = scale;
    d(at, i) = (d(at, i) - lower(at, i) * d(at, i - 1)) * scale;
  }
  for (auto i = n - 2; i >= 0; --i) d(at, i) -= c(at, i) * d(at, i + 1);
  return d;
}

F shortest_paths(F d) {
  for (std::int64_t k = 0; k < d.shape()[0]; ++k) d = kl::minimum(d, d(all, k, kl::newaxis) + d(k));
  return d;
}

D conjugate_gradient(const D& b) {
  D x = 0 * b, r = b, d = b, rr = kl::sum(b * b);
  for (int step = 0; step < 100; ++step) {
    const D q = 4.01 * d -
                (kl::roll(d, 1, 0) + kl::roll(d, -1, 0) + kl::roll(d, 1, 1) + kl::roll(d, -1, 1));
    const D alpha = rr / kl::sum(d * q);
    x += alpha * d;
    r -= alpha * q;
    const D next = kl::sum(r * r);
    d = r + next / rr * d;
    rr = next;
  }
  return x;
}

F harris(const F& image) {
  const auto box = [](F x) -> F {
    x = x(slice({}, -4)) + x(slice(1, -3)) + x(slice(2, -2)) + x(slice(3, -1)) + x(slice(4, {}));
    return x(all, slice({}, -4)) + x(all, slice(1, -3)) + x(all, slice(2, -2)) +
           x(all, slice(3, -1)) + x(all, slice(4, {}));
  };
  const auto before = slice({}, -2), after = slice(2, {});
  const F across = image(all, after) - image(all, before), down = image(after) - image(before);
  const F gx = across(before) + 2 * across(inner) + across(after);
  const F gy = down(all, before) + 2 * down(all, inner) + down(all, after);
  const F xx = box(gx * gx), xy = box(gx * gy), yy = box(gy * gy);
  return xx * yy - xy * xy - 0.04 * (xx + yy) * (xx + yy);
}

F unsharp(const F& rgb) {
  const double taps[] = {1, 12, 66, 220, 495, 792, 924, 792, 495, 220, 66, 12, 1};
  const auto height = rgb.shape()[0] - 12, width = rgb.shape()[1] - 12;
  F down = taps[0] / 4096 * rgb(slice(height));
  for (int i = 1; i < 13; ++i) down += taps[i] / 4096 * rgb(slice(i, i + height));
  F blur = taps[0] / 4096 * down(all, slice(width));
  for (int i = 1; i < 13; ++i) blur += taps[i] / 4096 * down(all, slice(i, i + width));
  const F centre = rgb(slice(6, -6), slice(6, -6));
  return kl::where(kl::abs(centre - blur) < 0.01, centre, 3 * centre - 2 * blur);
}

F median_filter(const F& image) {
  const auto height = image.shape()[0] - 2, width = image.shape()[1] - 2;
  std::vector<F> windows;
  for (int i = 0; i < 9; ++i)
    windows.push_back(image(slice(i / 3, i / 3 + height), slice(i % 3, i % 3 + width)));
  return kl::sort(kl::stack(windows, -1))(kl::ellipsis, 4);
}

template <class T>
kl::Tensor<T> attention(const kl::Tensor<T>& q, const kl::Tensor<T>& k, const kl::Tensor<T>& v) {
  const auto position = kl::arange<int>(q.shape()[2]);
  const auto scores = kl::matmul(q, kl::swapaxes(k, 2, 3)) * 0.125;
  return kl::matmul(
      kl::nn::softmax(kl::where(position(all, kl::newaxis) >= position, scores, -INFINITY)), v);
}

template <class T>
void half_precision() {
  using H = kl::Tensor<T>;
  const kl::Shape heads{size(4, 1), size(16, 8), size(4096, 1024), 64};
  measure<T>("attention", {heads, heads, heads},
             [](auto& in) { return std::vector{attention(in[0], in[1], in[2])}; });
  const auto model = size(2048, 512);
  measure<T>(
      "gated_mlp",
      {{size(8192, 512), model}, {model, 4 * model}, {model, 4 * model}, {4 * model, model}},
      [](auto& in) {
        const H x = in[0] - 0.5, g = kl::matmul(x, in[1]);
        return std::vector<H>{x + kl::matmul(g / (1 + kl::exp(-g)) * kl::matmul(x, in[2]), in[3])};
      });
}

F smallest(const F& x, int k) { return -std::get<0>(kl::topk(-x, k)); }

}  // namespace

void run_programs() {
  const kl::Shape field{size(4000, 1000), size(5000, 1500)},
      columns{size(512, 128), size(512, 256), 80};
  measure<float>("heat_plate", {{size(8192, 2048), size(8192, 2048)}},
                 [](auto& in) { return std::vector{heat_plate(in[0])}; });
  measure<double>("pressure", {{129, 129}, {129, 129}},
                  [](auto& in) { return std::vector{pressure(in[0], in[1])}; });
  measure<double>("maxwell", {field, field, field},
                  [](auto& in) { return maxwell(in[0], in[1], in[2]); });
  measure<float>("lattice_boltzmann", {{9, size(2048, 512), size(4096, 1024)}},
                 [](auto& in) { return std::vector{lattice_boltzmann(in[0])}; });
  measure<double>("tridiagonal", {columns, columns},
                  [](auto& in) { return std::vector{tridiagonal(in[0], in[1])}; });
  measure<float>("shortest_paths", {{size(2000, 500), size(2000, 500)}},
                 [](auto& in) { return std::vector{shortest_paths(in[0])}; });
  measure<double>("conjugate_gradient", {{size(1024, 512), size(1024, 512)}},
                  [](auto& in) { return std::vector{conjugate_gradient(in[0])}; });
  measure<float>("harris", {{size(8192, 3000), size(8192, 4000)}},
                 [](auto& in) { return std::vector{harris(in[0])}; });
  measure<float>("unsharp", {{size(4000, 1500), size(6000, 2500), 3}},
                 [](auto& in) { return std::vector{unsharp(in[0])}; });
  measure<float>("median_filter", {{size(4000, 1000), size(6000, 1500)}},
                 [](auto& in) { return std::vector{median_filter(in[0])}; });
  size(1, 0) ? half_precision<kl::bfloat16>() : half_precision<float>();
  measure<float>("neighbours", {{size(4096, 512), 32}, {size(100'000, 20'000), 32}}, [](auto& in) {
    return std::vector{
        smallest(kl::sum(in[1] * in[1], 1) - 2 * kl::matmul(in[0], kl::transpose(in[1])), 10)};
  });
  measure<float>("top_k", {{size(2048, 128), 50'257}},
                 [](auto& in) { return std::vector{smallest(in[0], 40)}; });
  measure<float>("loss_gradient", {{size(4096, 256), 50'257}, {size(4096, 256)}}, [](auto& in) {
    const kl::Tensor labels = kl::astype<std::int64_t>(in[1] * 50'257);
    return std::vector{
        std::get<0>(kl::grad([&](const F& z) { return kl::nn::cross_entropy(z, labels); })(in[0]))};
  });
  measure<float>(
      "depthwise", {{size(128, 16), 144, 56, 56}, {144, 1, 3, 3}, {144, 1, 1}}, [](auto& in) {
        return std::vector<F>{
            kl::clip(kl::nn::conv(in[0], in[1], {.padding = 1, .groups = 144}) * in[2] - 1, 0, 6)};
      });
  measure<float>(
      "embedding_gradient", {{size(262'144, 32'768)}, {size(262'144, 32'768), 256}}, [](auto& in) {
        return std::vector{kl::scatter_add(kl::zeros<float>({50'000, 256}),
                                           kl::astype<std::int64_t>(in[0] * in[0] * 50'000),
                                           in[1])};
      });
  const kl::Shape matrices{size(2'000'000, 200'000), 6, 6};
  measure<float>("small_products", {matrices, matrices}, [](auto& in) {
    return std::vector<F>{kl::matmul(kl::matmul(in[0], in[1]), kl::swapaxes(in[0], 1, 2)) + in[1]};
  });
  measure<double>(
      "normal_equations", {{size(20'000, 4000), size(6000, 5000)}, {size(6000, 5000)}},
      [](auto& in) { return std::vector{kl::matmul(kl::matmul(in[0], in[1]), in[0])}; });
}

}  // namespace bench
