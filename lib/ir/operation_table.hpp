#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "ir/operation.hpp"
#include "ir/product_call.hpp"

// One row for each operation: its name, its traits and its fields. Cache keys, equality, the search
// for regions and the syntax of `.kir` text all follow from it, so they cannot disagree. A struct
// without a row does not compile, and neither does a row that leaves out a field or repeats one.
//
// Files outlive releases: names and defaults may be added here, but never changed.

namespace kiln::detail::ir::table {

/// How a field appears in text.
enum class Style : std::uint8_t {
  positional,  ///< `value`; an operation has at most one
  required,    ///< `name=value`
  optional,    ///< the same, but left out when it has its default
  run_time,    ///< as `required`, but no key holds it, because no plan depends on it
  in_name,     ///< an enumerator, which picks one of the operation's names
  nested,      ///< a record, whose own fields stand in its place
  unwritten,   ///< not as an attribute: it follows from the rest of the text, or only passes set it
  hidden,      ///< in neither text nor keys
};

template <Style S, class Record, class T>
struct Field {
  static constexpr Style style = S;
  T Record::* member;
  std::string_view name;
};

template <Style S>
struct FieldOfStyle {
  template <class Record, class T>
  constexpr Field<S, Record, T> operator()(T Record::* member, std::string_view name = {}) const {
    return {member, name};
  }
};
inline constexpr FieldOfStyle<Style::positional> positional;
inline constexpr FieldOfStyle<Style::required> required;
inline constexpr FieldOfStyle<Style::optional> optional;
inline constexpr FieldOfStyle<Style::run_time> run_time;
inline constexpr FieldOfStyle<Style::in_name> in_name;
inline constexpr FieldOfStyle<Style::nested> nested;
inline constexpr FieldOfStyle<Style::unwritten> unwritten;
inline constexpr FieldOfStyle<Style::hidden> hidden;

/// An operation's one name, or a name for each value of its `in_name` field.
class Names {
 public:
  constexpr Names(const char* only) : only_(only) {}
  template <std::size_t N>
  constexpr Names(const std::array<std::string_view, N>& several) : several_(several) {}

  [[nodiscard]] constexpr std::size_t size() const {
    return several_.empty() ? 1 : several_.size();
  }
  /// Empty if the operation cannot have that value.
  constexpr std::string_view operator[](std::size_t i) const {
    if (i >= size()) return {};
    return several_.empty() ? only_ : several_[i];
  }

 private:
  std::string_view only_;
  std::span<const std::string_view> several_;
};

template <class Record, class... Fields>
struct Row {
  Names names;
  Trait traits;
  std::tuple<Fields...> fields;
};

/// Converts to any type, so an aggregate can be made of as many of these as it has fields.
template <std::size_t>
struct AnyField {
  template <class T>
  operator T() const;
};

template <class Record, std::size_t... I>
consteval bool has_only(std::index_sequence<I...> /*fields*/) {
  return !requires { Record{AnyField<I>{}..., AnyField<0>{}}; };
}

template <class A, class B>
consteval int times_equal(A a, B b) {
  if constexpr (std::is_same_v<A, B>) return a == b ? 1 : 0;
  return 0;
}

template <class Record, Style... S, class... T>
consteval auto row(Names names, Trait traits, Field<S, Record, T>... fields) {
  static_assert(has_only<Record>(std::index_sequence_for<T...>{}), "the row leaves out a field");
  [[maybe_unused]] const auto uses = [&](auto member) consteval {
    return (times_equal(member, fields.member) + ... + 0);
  };
  if (((uses(fields.member) != 1) || ...)) throw "the row repeats a field";
  return Row<Record, Field<S, Record, T>...>{names, traits, {fields...}};
}

/// The row of a struct that is part of an operation.
template <class Record, class... Fields>
consteval auto part(Fields... fields) {
  return row<Record>("", Trait::none, fields...);
}

template <class... Rows>
struct Table : Rows... {};
template <class... Rows>
Table(Rows...) -> Table<Rows...>;

template <class... Texts>
consteval auto list(Texts... texts) {
  return std::array{std::string_view(texts)...};
}

#define KILN_NAME(name, arity, domain, cost) std::string_view(#name),
inline constexpr std::array map_names{KILN_SCALAR_OPS(KILN_NAME)};
#undef KILN_NAME
inline constexpr auto pad_names =
    list("pad.constant", "pad.edge", "pad.reflect", "pad.symmetric", "pad.wrap");
inline constexpr auto scatter_names =
    list("scatter.assign", "scatter.add", "scatter.min", "scatter.max");
inline constexpr auto reduce_names =
    list("reduce.sum", "reduce.prod", "reduce.min", "reduce.max", "reduce.argmin", "reduce.argmax",
         "reduce.deviation", "", "reduce.custom");
inline constexpr auto scan_names = list("scan.sum", "scan.prod", "scan.min", "scan.max", "", "", "",
                                        "scan.recurrence", "scan.custom");
inline constexpr auto conv_names =
    list("conv.forward", "conv.backward_data", "conv.backward_filter");
inline constexpr auto linalg_names =
    list("linalg.solve", "linalg.solve_triangular", "linalg.lu", "linalg.cholesky", "linalg.qr",
         "linalg.eigh", "linalg.eigvalsh", "linalg.svd", "linalg.svdvals");
inline constexpr auto fourier_names =
    list("fft.forward", "fft.backward", "fft.real_forward", "fft.real_backward");
inline constexpr auto twiddle_names = list("twiddles.powers", "twiddles.chirp", "twiddles.filter");

// NOLINTNEXTLINE(readability-function-size): it is one table
consteval auto make_rows() {
  using namespace op;
  using enum Trait;
  // clang-format off
  return Table{
    row<Input>("input", in_region,
        positional(&Input::index, "number"), optional(&Input::aligned, "aligned")),
    row<Scalar>("scalar", free | distinct,
        positional(&Scalar::index, "number"), run_time(&Scalar::value, "value")),
    row<Constant>("constant", free | in_region, positional(&Constant::value, "value")),
    row<Parameter>("parameter", none,
        unwritten(&Parameter::trace), positional(&Parameter::index, "number")),
    row<Iota>("iota", free),
    row<Random>("random", none),
    row<Map>(map_names, in_region, in_name(&Map::op), unwritten(&Map::negated)),

    row<Reshape>("reshape", view | free),
    row<Broadcast>("broadcast", view | free),
    row<Transpose>("transpose", view | free, required(&Transpose::permutation, "permutation")),
    row<Slice>("slice", view | free,
        required(&Slice::starts, "starts"), required(&Slice::steps, "steps")),
    row<Roll>("roll", view | free, required(&Roll::axis, "axis"), required(&Roll::shift, "shift")),
    row<Strided>("strided", view | free,
        required(&Strided::strides, "strides"), optional(&Strided::offset, "offset"),
        unwritten(&Strided::packed)),
    row<Pad>(pad_names, view | free, in_name(&Pad::mode), required(&Pad::before, "before")),
    row<Concatenate>("concatenate", none, required(&Concatenate::axis, "axis")),
    row<Gather>("gather", none, optional(&Gather::checked, "checked")),
    row<Scatter>(scatter_names, update,
        in_name(&Scatter::mode), optional(&Scatter::checked, "checked"),
        optional(&Scatter::unique, "unique"), optional(&Scatter::deterministic, "deterministic")),
    row<Update>("update", update,
        required(&Update::starts, "starts"), required(&Update::steps, "steps")),
    row<DynamicSlice>("dynamic_slice", view | free, nested(&DynamicSlice::window)),
    row<DynamicUpdate>("dynamic_update", update, nested(&DynamicUpdate::window)),
    part<Window>(
        required(&Window::starts, "starts"), required(&Window::steps, "steps"),
        required(&Window::moving, "moving"), unwritten(&Window::checked)),
    row<DynamicReshape>("dynamic_reshape", tuple | opaque | internal,
        unwritten(&DynamicReshape::results)),
    row<Subscript>("subscript", view | free | internal, unwritten(&Subscript::box)),
    row<Assign>("assign", update | internal, unwritten(&Assign::box)),
    part<Box>(unwritten(&Box::starts), unwritten(&Box::dropped), unwritten(&Box::inserted)),

    row<For>("for", tuple | opaque,
        unwritten(&For::results), unwritten(&For::body), unwritten(&For::until),
        hidden(&For::turns)),
    part<Subgraph>(unwritten(&Subgraph::graph)),
    row<Series>("series", free | distinct | internal,
        positional(&Series::index, "number"), hidden(&Series::bits)),

    row<Reduce>(reduce_names, combines,
        in_name(&Reduce::combiner), required(&Reduce::axes, "axes"),
        optional(&Reduce::keepdims, "keepdims"), optional(&Reduce::contract, "contract"),
        optional(&Reduce::in_order, "in_order"), unwritten(&Reduce::arity),
        unwritten(&Reduce::region), unwritten(&Reduce::of_product),
        unwritten(&Reduce::of_table), unwritten(&Reduce::of_softmax),
        unwritten(&Reduce::rough)),
    row<Scan>(scan_names, combines,
        in_name(&Scan::combiner), required(&Scan::axis, "axis"),
        optional(&Scan::exclusive, "exclusive"), optional(&Scan::in_order, "in_order"),
        unwritten(&Scan::arity), unwritten(&Scan::region)),
    row<Loop>("loop", tuple | in_region,
        unwritten(&Loop::arity), unwritten(&Loop::condition), unwritten(&Loop::body)),
    row<Sort>("sort", tuple | opaque,
        required(&Sort::axis, "axis"), optional(&Sort::descending, "descending"), unwritten(&Sort::as_network)),
    row<Result>("result", in_region, positional(&Result::index, "number")),

    row<Matmul>("matmul", product, nested(&Matmul::options)),
    row<Conv>(conv_names, product,
        in_name(&Conv::kind), required(&Conv::strides, "strides"),
        required(&Conv::padding, "padding"), required(&Conv::padding_end, "padding_end"),
        required(&Conv::dilations, "dilations"), optional(&Conv::groups, "groups"),
        optional(&Conv::flip, "flip"), nested(&Conv::options)),
    part<ProductOptions>(
        optional(&ProductOptions::tf32, "tf32"), optional(&ProductOptions::libraries, "libraries"),
        optional(&ProductOptions::autotune, "autotune"),
        optional(&ProductOptions::workspace_limit, "workspace_limit")),

    row<Linalg>(linalg_names, tuple | opaque,
        in_name(&Linalg::kind), optional(&Linalg::lower, "lower"),
        optional(&Linalg::unit_diagonal, "unit_diagonal"),
        optional(&Linalg::libraries, "libraries"), unwritten(&Linalg::results)),
    row<LinalgCall>("external", tuple | opaque | internal,
        required(&LinalgCall::name, "name"), unwritten(&LinalgCall::results),
        unwritten(&LinalgCall::kind), unwritten(&LinalgCall::lower),
        unwritten(&LinalgCall::unit_diagonal), unwritten(&LinalgCall::provider)),
    row<Fourier>(fourier_names, opaque,
        in_name(&Fourier::kind), required(&Fourier::axis, "axis"),
        optional(&Fourier::libraries, "libraries")),
    row<Twiddles>(twiddle_names, tuple | opaque,
        in_name(&Twiddles::kind), required(&Twiddles::length, "length"),
        unwritten(&Twiddles::results)),
    row<FourierCall>("external", tuple | opaque | internal,
        required(&FourierCall::name, "name"), unwritten(&FourierCall::results),
        unwritten(&FourierCall::kind)),

    row<External>("external", tuple | opaque | distinct,
        required(&External::name, "name"), unwritten(&External::results),
        unwritten(&External::serial), unwritten(&External::index)),
    // It is written as an `External`, so that the graph after any pass can be read back.
    row<LibraryCall>("external", tuple | opaque | internal,
        required(&LibraryCall::name, "name"), unwritten(&LibraryCall::results),
        unwritten(&LibraryCall::product)),
    part<ProductCall>(
        unwritten(&ProductCall::operation), unwritten(&ProductCall::result),
        unwritten(&ProductCall::operands), unwritten(&ProductCall::bias),
        unwritten(&ProductCall::relu)),
    part<Strides>(
        unwritten(&Strides::shape), unwritten(&Strides::steps),
        unwritten(&Strides::offset), unwritten(&Strides::aligned)),

    row<Composite>("composite", internal,
        unwritten(&Composite::kind), optional(&Composite::axes, "axes")),
    row<LinearCall>("linear_call", distinct | internal,
        positional(&LinearCall::index, "number"), optional(&LinearCall::transposed, "transposed")),
    row<ExternalGradient>("external_gradient", tuple | distinct | internal,
        required(&ExternalGradient::name, "name"), unwritten(&ExternalGradient::results),
        unwritten(&ExternalGradient::serial),
        optional(&ExternalGradient::transposed, "transposed")),
    row<Checkpoint>("checkpoint", tuple | internal,
        unwritten(&Checkpoint::results), unwritten(&Checkpoint::body)),
  };
  // clang-format on
}

inline constexpr auto rows = make_rows();

template <class Record, class... Fields>
constexpr const auto& find_row(const Row<Record, Fields...>& row) {
  return row;
}

template <class Record>
inline constexpr auto row_of = find_row<Record>(rows);

/// Calls `visit(field, its value in the record)` for each field, those of nested records included.
template <class Record, class Visitor>
constexpr void for_each_field(Record& record, const Visitor& visit) {
  [[maybe_unused]] const auto one = [&]<class F>(const F& field) {
    if constexpr (F::style == Style::nested) {
      for_each_field(record.*field.member, visit);
    } else {
      visit(field, record.*field.member);
    }
  };
  std::apply([&](const auto&... fields) { (one(fields), ...); },
             row_of<std::remove_const_t<Record>>.fields);
}

/// Calls `visit` on each kind of operation, in the order of `Operation`, with its defaults.
template <class Visitor>
void for_each_operation(const Visitor& visit) {
  [&]<class... Ops>(std::type_identity<std::variant<Ops...>>) {
    (visit(Ops{}), ...);
  }(std::type_identity<Operation>{});
}

}  // namespace kiln::detail::ir::table
