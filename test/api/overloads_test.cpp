#include <any>
#include <concepts>
#include <kiln/kiln.hpp>
#include <ostream>
#include <tuple>
#include <type_traits>
#include <variant>

// The declarations that explain mistakes must not change which function a valid call selects, nor
// make a mistake look valid. Compiling this file is the test.

namespace overloads {

using Floats = kiln::Tensor<float>;
using Doubles = kiln::Tensor<double>;
using Gradients = std::tuple<Floats>;

/// What the function that must be selected returns.
struct Mine {};
template <class X>
concept IsMine = std::same_as<X, Mine>;

/// Converts to every type, as the values of some JSON libraries do.
struct Chameleon {
  template <class T>
  operator T() const;
};

namespace conversions {

void precision(Floats);
Mine precision(Doubles);
void rank(float);
Mine rank(Floats);
void erased(Floats);
Mine erased(std::any);

struct Derived : Floats {
  operator double() const;
  Mine operator[](int) const;
};

static_assert(requires(Floats x, Doubles d, Derived derived, std::ostream& out,
                       std::variant<Floats, Doubles> either) {
  { precision(d * 2) } -> IsMine;
  { precision(d(0)) } -> IsMine;
  { precision(kiln::zeros({3, 3})) } -> IsMine;
  { rank(x(0, 0)) } -> IsMine;
  { rank(x + 1) } -> IsMine;
  { erased(d) } -> IsMine;
  { derived[0] } -> IsMine;
  static_cast<float>(derived);
  out << x << x(0, 0) << x + 1;
  either = d * 2;
  either = x(0, 0);
  decltype(either)(d * 2);
  decltype(either)(kiln::zeros({3, 3}));
  x = {};
  x = {x + 1};
});

}  // namespace conversions

// A program may have given these calls a meaning of its own.
namespace helpers {

struct Step {
  Step(const Gradients&);
};

Mine max(const Floats&, float);
Mine min(const Floats&, const Floats&);
Mine sum(const Floats&, int, bool);
template <class T>
Mine mean(const kiln::Tensor<T>&, const kiln::Axes&, bool);
Mine operator-(const Floats&, const Gradients&);
Mine operator+(const Floats&, Step);
Mine operator-=(Floats&, const Gradients&);
Mine operator-(Step);
template <class... Xs>
Mine operator*(double, const std::tuple<Xs...>&);
template <class... Xs>
Mine operator<<(std::ostream&, const std::tuple<Xs...>&);

static_assert(requires(Floats x, Gradients g, std::ostream& out) {
  { max(x, 0.0f) } -> IsMine;
  { max(x + 1, 0.0) } -> IsMine;
  { min(x + 1, x(0)) } -> IsMine;
  { sum(x + 1, 1, true) } -> IsMine;
  { mean(x, {0, 1}, true) } -> IsMine;
  { x - g } -> IsMine;
  { x * 2 + g } -> IsMine;
  { x -= g } -> IsMine;
  { -g } -> IsMine;
  { 0.1f * g } -> IsMine;
  { out << g } -> IsMine;
});

}  // namespace helpers

static_assert(requires(Floats x, Gradients g) {
  { kiln::max(x, 0) } -> std::same_as<Floats>;
  { kiln::max(x, {0}) } -> std::same_as<Floats>;
  { kiln::max(x, {}) } -> std::same_as<Floats>;
  { kiln::sum(x, 1, {}) } -> std::same_as<Floats>;
  { kiln::sum(x, 1, {true}) } -> std::same_as<Floats>;
  { kiln::sum(x, 1, kiln::keepdims) } -> std::same_as<Floats>;
  std::tie(x) = g;
  +kiln::linalg::norm<Floats>;
});

template <class X, class Y>
constexpr bool has_max = requires(X x, Y y) { kiln::max(x, y); };
template <class X, class Y>
constexpr bool subtracts = requires(X x, Y y) { x - y; } || requires(X x, Y y) { y - x; } ||
                           requires(X x, Y y) { x -= y; };
template <class X>
constexpr bool has_brackets = requires(X x) { x[0]; };
template <class Options>
constexpr bool sums_with = requires(Floats x, Options options) { kiln::sum(x, 1, options); };
template <class From, class To>
constexpr bool converts = std::is_convertible_v<From, To> || std::is_constructible_v<To, From> ||
                          std::is_assignable_v<To&, From>;

using Selection = decltype(std::declval<Floats&>()(0, 0));

static_assert(!has_max<Floats, float> && !has_max<Floats, Floats>);
static_assert(!subtracts<Floats, Gradients> && !subtracts<float, Gradients>);
static_assert(!subtracts<Floats, Chameleon>);
static_assert(!converts<Doubles, Floats> && !converts<decltype(Doubles() * 2), Floats>);
static_assert(!converts<Gradients, Floats> && !std::is_assignable_v<Selection, Gradients>);
static_assert(!converts<Selection, float> && !converts<Floats, float>);
static_assert(!converts<kiln::Tensor<bool>, bool>);
static_assert(!has_brackets<Floats> && !has_brackets<Selection>);
static_assert(!sums_with<bool>);

}  // namespace overloads
