#include <filesystem>
#include <fstream>
#include <span>

#include "step.hpp"

namespace replay {
namespace {

/// A row whose first argument is the type `T`.
#define NEW_ROW(name, kinds, ...)                                                         \
  Row {                                                                                   \
    #name, [](const Step& s) {                                                            \
      return with_type<kinds>(s.type(0), [&]<class T>() { return result(__VA_ARGS__); }); \
    }                                                                                     \
  }

/// `load f32 [2,3] FILE`, where the file holds the bare elements.
Value load(const Step& s) {
  const std::size_t size = std::filesystem::file_size(s.word(2));
  std::vector<char> bytes(size);
  std::ifstream(s.word(2), std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return with_type<any>(s.type(0), [&]<class T>() {
    const std::span elements(reinterpret_cast<const T*>(bytes.data()), size / sizeof(T));
    return result(kl::tensor(elements, s.list(1)));
  });
}

/// The index may be of any integer type.
Value take(const Step& s) {
  return with_type<any>(s.value(0).type, [&]<class T>() {
    return with_type<integers>(s.value(1).type, [&]<class I>() {
      return result(kl::take(s.value(0).as<T>(), s.value(1).as<I>(), s.integer(2)));
    });
  });
}

}  // namespace

std::vector<Row> function_rows() {
  return {
      // Creation
      {"load", load},
      NEW_ROW(full, any, kl::full<T>(s.list(1), s.integer(2))),
      NEW_ROW(arange, reals, kl::arange<T>(s.integer(1), s.integer(2), s.integer(3))),
      NEW_ROW(eye, any, kl::eye<T>(s.integer(1), s.integer(2), s.integer(3))),

      // Views
      ROW(copy, any, x),
      ROW(reshape, any, kl::reshape(x, s.list(1))),
      ROW(flatten, any, kl::flatten(x)),
      ROW(transpose, any, kl::transpose(x, s.list(1))),
      ROW(swapaxes, any, kl::swapaxes(x, s.integer(1), s.integer(2))),
      ROW(moveaxis, any, kl::moveaxis(x, s.integer(1), s.integer(2))),
      ROW(broadcast_to, any, kl::broadcast_to(x, s.list(1))),
      ROW(expand_dims, any, kl::expand_dims(x, s.integer(1))),
      ROW(squeeze, any, kl::squeeze(x)),
      ROW(flip, any, kl::flip(x, s.list(1))),
      ROW(roll, any, kl::roll(x, s.list(1), s.list(2))),
      ROW(tile, any, kl::tile(x, s.list(1))),
      ROW(repeat, any, kl::repeat(x, s.integer(1), s.integer(2))),
      ROW(sliding_window, any, kl::sliding_window(x, s.integer(1), s.integer(2))),
      ROW(as_strided, any, kl::as_strided(x, s.list(1), s.list(2), s.integer(3))),
      ROW(pad, any,
          kl::pad(x, s.pairs(1), {.mode = static_cast<kl::Pad>(s.integer(2)), .value = 1})),
      ROW(split, any, kl::split(x, s.list(1), s.integer(2)).at(s.integer(3))),
      ROW(concatenate, any, kl::concatenate(s.all_like(x, 2), s.integer(1))),
      ROW(stack, any, kl::stack(s.all_like(x, 2), s.integer(1))),

      // Reductions
      ROW(sum, any, kl::sum(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(prod, any, kl::prod(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(nansum, any, kl::nansum(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(mean, any, kl::mean(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(any, any, kl::any(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(all, any, kl::all(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(count_nonzero, any, kl::count_nonzero(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(min, ordered, kl::min(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(max, ordered, kl::max(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(nanmin, ordered, kl::nanmin(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(nanmax, ordered, kl::nanmax(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(argmin, ordered, kl::argmin(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(argmax, ordered, kl::argmax(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(var, ordered, kl::var(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(stddev, ordered, kl::stddev(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(logsumexp, ordered, kl::logsumexp(x, s.list(1), {.keepdims = s.flag(2)})),
      ROW(softmax, ordered, kl::nn::softmax(x, s.list(1))),
      ROW(log_softmax, ordered, kl::nn::log_softmax(x, s.list(1))),
      ROW(layer_norm, floats, kl::nn::layer_norm(x, 1, 0)),

      // Scans and sorts
      ROW(cumsum, any, kl::cumsum(x, s.integer(1), {.exclusive = s.flag(2), .reverse = s.flag(3)})),
      ROW(cumprod, any,
          kl::cumprod(x, s.integer(1), {.exclusive = s.flag(2), .reverse = s.flag(3)})),
      ROW(cummin, ordered,
          kl::cummin(x, s.integer(1), {.exclusive = s.flag(2), .reverse = s.flag(3)})),
      ROW(cummax, ordered,
          kl::cummax(x, s.integer(1), {.exclusive = s.flag(2), .reverse = s.flag(3)})),
      ROW(linear_recurrence, numbers, kl::linear_recurrence(s.like(x, 1), x, s.integer(2), 1)),
      ROW(sort, ordered, kl::sort(x, s.integer(1), {.descending = s.flag(2)})),
      ROW(argsort, ordered, kl::argsort(x, s.integer(1), {.descending = s.flag(2)})),
      ROW(topk, ordered, std::get<1>(kl::topk(x, s.integer(2), s.integer(1)))),
      ROW(searchsorted, ordered,
          kl::searchsorted(x, s.like(x, 1), {.side = static_cast<kl::Side>(s.integer(2))})),

      // Products and windows
      ROW(dot, numbers, kl::dot(x, s.like(x, 1))),
      ROW(outer, numbers, kl::outer(x, s.like(x, 1))),
      ROW(conv, reals, kl::nn::conv(x, s.like(x, 1), {.stride = s.list(2), .padding = s.list(3)})),
      ROW(max_pool, reals,
          kl::nn::max_pool(x, s.list(1), {.stride = s.list(2), .padding = s.list(3)})),
      ROW(avg_pool, floats,
          kl::nn::avg_pool(x, s.list(1), {.stride = s.list(2), .padding = s.list(3)})),

      // Gathers and scatters
      {"take", take},
      ROW(take_along_axis, any, kl::take_along_axis(x, s.indices(1), s.integer(2))),
      ROW(put, any, kl::put(x, s.indices(1), s.like(x, 2))),
      ROW(scatter_add, numbers, kl::scatter_add(x, s.indices(1), s.like(x, 2))),
      ROW(scatter_min, ordered, kl::scatter_min(x, s.indices(1), s.like(x, 2))),
      ROW(scatter_max, ordered, kl::scatter_max(x, s.indices(1), s.like(x, 2))),
      ROW(flatnonzero, any, kl::flatnonzero(x)),
      ROW(bincount, bits, kl::bincount(x, s.integer(1))),
  };
}

}  // namespace replay
