#include "passes/loops/print.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "ir/support.hpp"
#include "ir/text/print.hpp"
#include "passes/nest/terms.hpp"

namespace kiln::detail::passes {
namespace {

using Kind = Term::Kind;

template <class Range, class F>
std::string joined(const Range& items, const F& text_of, std::string_view separator = ", ") {
  std::string text;
  for (const auto& item : items) {
    if (!text.empty()) text += separator;
    text += text_of(item);
  }
  return text;
}

std::string term_name(TermId id) { return fmt::format("%{}", id); }

class Printer {
 public:
  explicit Printer(const LoopNest& loops)
      : loops_(loops), nest_(*loops.nest), pool_(nest_.indices) {}

  std::string print() {
    for (const Block& kernel : loops_.kernels) {
      line("kernel{}:",
           loops_.tickets ? ", groups numbered by " + buffer(*loops_.tickets) : std::string());
      nested(kernel);
    }
    return std::move(text_);
  }

  void operator()(const For& loop) {
    static constexpr std::array kinds{"serial", "grid", "unrolled", "thread", "lane"};
    const bool outermost = !ranges_.contains(loop.axis);
    const std::int64_t range = outermost ? pool_.extent(loop.axis) : ranges_[loop.axis];
    const bool has_dimension = loop.kind == LoopKind::grid || loop.kind == LoopKind::thread;
    std::string head = fmt::format("{}{} {}", kinds[static_cast<std::size_t>(loop.kind)],
                                   has_dimension ? fmt::format(".{}", loop.dimension) : "",
                                   axis_name(nest_, loop.axis));
    if (outermost) head += fmt::format(" < {}", range);
    head += fmt::format(
        loop.deals_chunks() ? fmt::runtime(" in {} chunks, by {}") : fmt::runtime(" ({} x {})"),
        trips_of(loop, range), loop.step);
    if (loop.backwards) head += ", backwards";
    if (loop.overlap > 0) head += fmt::format(", overlapping by {}", loop.overlap);
    if (loop.counter != no_var) head += ", counted by " + axis_name(nest_, loop.counter);
    const For* next = first_loop_of(loop.body, loop.axis);
    if (!loop.is_lockstep() && next != nullptr && next->is_lockstep() &&
        (pool_.extent(loop.axis) % loop.step != 0 || loop.tail == Tail::align)) {
      head += fmt::format(", {} tail", name_of(loop.tail));
    }
    if (const auto bounds = nest_.bounds.find(loop.axis); outermost && bounds != nest_.bounds.end())
      head +=
          fmt::format(", from {} to {}", index(bounds->second.first), index(bounds->second.end));
    line("{}:", head);
    const auto outer = ranges_;
    ranges_[loop.axis] = span_of(loop, range);
    nested(loop.body);
    ranges_ = outer;
  }

  void operator()(const Reduction& reduction) {
    line("reduction over {}{}{}:", axis_name(nest_, reduction.axis),
         reduction.outside != no_var ? ", once for all " + axis_name(nest_, reduction.outside) : "",
         reduction.interleave > 1 ? fmt::format(", interleaved {} times", reduction.interleave)
                                  : "");
    ++depth_;
    for (const Accumulator& accumulator : reduction.accumulators) {
      std::string text = fmt::format("accumulator %{}: {}", accumulator.term,
                                     combiner_name(nest_[accumulator.term]));
      const auto add = [&](std::string_view role, const std::vector<BufferId>& buffers) {
        if (buffers.empty()) return;
        text += fmt::format(", {} {}", role, joined(buffers, [&](auto id) { return buffer(id); }));
      };
      add("starts from", accumulator.earlier);
      add("carried in", accumulator.carried);
      add("partial to", accumulator.partial);
      if (accumulator.status) add("exchanged through", {*accumulator.status});
      line("{}", text);
    }
    --depth_;
    nested(reduction.body);
  }

  void operator()(const TileProduct& product) {
    const ProductForm& form = product.form;
    line("product over {} in blocks of {}{}:", axis_name(nest_, form.axis), product.depth,
         form.unit_type ? fmt::format(", on matrix units for {}", ir::name_of(*form.unit_type))
                        : "");
    ++depth_;
    std::vector<TermId> roots;
    for (const ProductForm::Sum& sum : form.sums) roots.push_back(sum.term);
    for (const TermId id : terms_under(nest_, roots)) {
      const Term& term = nest_[id];
      define(id, term.kind != Kind::reduce
                     ? expression(term)
                     : fmt::format("{} over {}", call(is_softmax(term) ? "softmax" : "sum", term),
                                   axis_name(nest_, term.var)));
      const auto panel = product.panels.find(id);
      if (panel == product.panels.end()) continue;
      line("stage %{} in {}, {} x [{}, {}]", id, buffer(panel->second.buffer), panel->second.slots,
           panel->second.lines(), panel->second.line_length());
    }
    --depth_;
  }

  void operator()(const Let& let) {
    for (const TermId id : let.terms) define(id, expression(nest_[id]));
  }
  void operator()(const Reload& reload) { define(reload.term, expression(nest_[reload.load])); }
  void operator()(const Prefix& scans) {
    for (const TermId id : scans.terms) define(id, call("prefix", nest_[id]));
  }
  void operator()(const Accumulate& step) {
    for (const TermId id : step.terms) {
      const bool fused = nest_[id].feed == Term::Feed::factors;
      line("%{} <- {}", id, call(fused ? "accumulate_product" : "accumulate", nest_[id]));
    }
  }
  void operator()(const Flush& flush) { line("flush {}", joined(flush.terms, term_name)); }
  void operator()(const Define& it) { line("scalar({}) = %{}", it.scalar, it.value); }
  void operator()(const Barrier& /*barrier*/) { line("barrier"); }

  void operator()(const Write& write) {
    static constexpr std::array modes{"=", "+=", "min=", "max="};
    for (const std::size_t position : write.stores) {
      const Store& store = nest_.stores[position];
      line("{} {} %{}{}", element(store.buffer, store.address, store.part),
           modes[static_cast<std::size_t>(store.mode)], store.value, condition(store.mask));
    }
  }
  void operator()(const Allocate& allocate) {
    const Buffer& it = nest_.buffers[allocate.buffer];
    line("allocate {} {}: {}[{}]", allocate.space == kernel::Space::shared ? "shared" : "private",
         buffer(allocate.buffer), ir::name_of(it.dtype), it.count);
  }
  void operator()(const Prefetch& prefetch) {
    line("prefetch {}{}", element(prefetch.buffer, prefetch.index, prefetch.distance),
         prefetch.lines > 1 ? fmt::format(", {} lines", prefetch.lines) : "");
  }
  void operator()(const WriteBuffer& it) {
    line("write buffer {} for {}, {} along {}{}", buffer(it.array),
         buffer(nest_.stores[it.store].buffer), it.span, axis_name(nest_, it.axis),
         it.ahead > 0 ? fmt::format(", fetching ends {} on", it.ahead) : "");
  }
  void operator()(const Rewind& rewind) {
    line("rewind {} for {} more", buffer(nest_.stores[rewind.store].buffer), rewind.length);
  }
  void operator()(const Drain& drain) {
    line("drain {} before {}{}", buffer(nest_.stores[drain.store].buffer), index(drain.ready),
         drain.lines > 0
             ? fmt::format(", {} line{} at a time", drain.lines, drain.lines > 1 ? "s" : "")
             : "");
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.append(2 * depth_, ' ');
    text_ += fmt::format(format, std::forward<Args>(args)...) + '\n';
  }

  void nested(const Block& block) {
    ++depth_;
    for (const Statement& statement : block) statement.visit(*this);
    --depth_;
  }

  void define(TermId id, const std::string& value) {
    line("%{}: {} = {}", id, ir::name_of(nest_[id].dtype), value);
  }

  [[nodiscard]] std::string buffer(BufferId id) const {
    static constexpr std::array roles{"in", "out", "report", "scratch", "series"};
    return fmt::format("{}{}", roles[static_cast<std::size_t>(nest_.buffers[id].role)], id);
  }

  [[nodiscard]] std::string atom(ir::AtomId id) const {
    const ir::Atom& it = pool_.atom(id);
    const auto operand = [&] {
      const std::string text = index(it.a);
      return text.find(' ') == std::string::npos ? text : '(' + text + ')';
    };
    switch (it.kind) {
      case ir::Atom::Kind::variable: return axis_name(nest_, it.id);
      case ir::Atom::Kind::data: return term_name(it.id);
      case ir::Atom::Kind::div: return fmt::format("({} / {})", operand(), it.divisor);
      case ir::Atom::Kind::mod: return fmt::format("({} % {})", operand(), it.divisor);
      default: return fmt::format("max({}, {})", index(it.a), index(it.b));
    }
  }

  [[nodiscard]] std::string index(ir::Index value, std::int64_t offset = 0) const {
    std::string text;
    const auto add = [&](std::int64_t coefficient, const std::string& factor) {
      text += coefficient < 0 ? (text.empty() ? "-" : " - ") : (text.empty() ? "" : " + ");
      const std::int64_t size = std::abs(coefficient);
      if (size != 1 || factor.empty()) text += fmt::format("{}{}", size, factor.empty() ? "" : " ");
      text += factor;
    };
    for (const auto& [id, coefficient] : pool_.sum(value).terms) add(coefficient, atom(id));
    const std::int64_t constant = pool_.sum(value).constant + offset;
    if (constant != 0 || text.empty()) add(constant, "");
    return text;
  }

  [[nodiscard]] std::string element(BufferId id, ir::Index address, std::int64_t offset) const {
    const bool streams = std::ranges::find(loops_.streamed, id) != loops_.streamed.end();
    const bool is_private = std::ranges::count(loops_.privatized, id) > 0;
    return fmt::format("{}{}{}[{}]", streams ? "streamed " : "", is_private ? "private " : "",
                       buffer(id), index(address, offset));
  }

  static std::string condition(TermId mask) {
    return mask == no_term ? "" : " if " + term_name(mask);
  }

  static std::string call(std::string_view name, const Term& term) {
    return fmt::format("{}({}){}", name, joined(term.operands, term_name), condition(term.mask));
  }

  [[nodiscard]] std::string expression(const Term& term) const {
    switch (term.kind) {
      case Kind::constant:
        return to_string(ir::Literal{term.dtype, static_cast<std::uint64_t>(term.imm)});
      case Kind::scalar: return fmt::format("scalar({})", term.imm);
      case Kind::index: return index(term.index);
      case Kind::within: return fmt::format("0 <= {} < {}", index(term.index), term.imm);
      case Kind::load: return element(term.buffer, term.index, term.imm) + condition(term.mask);
      case Kind::compute: return call(ir::info(term.op).name, term);
      case Kind::check: return call("check", term) + ", to " + buffer(term.buffer);
      case Kind::philox: return fmt::format("{}[{}]", call("philox", term), index(term.index));
      case Kind::linalg: return call(ir::name_of(term.node->operation), term);
      case Kind::sort: return call("sort", term);
      case Kind::loop: return call("while", term);
      case Kind::result: return fmt::format("%{}.{}", term.operands[0], term.imm);
      default: return call("prefix", term);
    }
  }

  const LoopNest& loops_;
  const Nest& nest_;
  const ir::IndexPool& pool_;
  std::map<ir::Var, std::int64_t> ranges_;  ///< what the loops so far leave of each axis
  std::size_t depth_ = 0;
  std::string text_;
};

/// The tile that begins with this loop, as in "32 threads x 4 lanes".
std::string describe_tile(const For& first) {
  std::string text;
  for (const For* loop = &first; loop != nullptr; loop = first_loop_of(loop->body, first.axis)) {
    if (loop->count < 2) continue;
    const char* unit = loop->kind == LoopKind::thread ? "threads"
                       : loop->kind == LoopKind::lane ? "lanes"
                                                      : "unrolled";
    text += fmt::format("{}{} {}", text.empty() ? "" : " x ", loop->count, unit);
  }
  return text;
}

}  // namespace

std::string print(const LoopNest& loops) { return Printer(loops).print(); }

std::string axis_name(const Nest& nest, ir::Var axis) {
  const auto row = std::ranges::find(nest.rows, axis);
  return row != nest.rows.end() ? fmt::format("i{}", row - nest.rows.begin())
                                : fmt::format("k{}", axis);
}

std::string_view name_of(Tail tail) {
  static constexpr std::array names{"masked", "branched", "peeled", "shifted",
                                    "no",     "skipped",  "aligned"};
  return names[static_cast<std::size_t>(tail)];
}

std::string summarize(const LoopNest& loops) {
  const Nest& nest = *loops.nest;
  std::string text;
  std::string split;
  ir::VarSet described = 0;
  for_each<For>(loops.kernels.front(), [&](const For& loop) {
    if (loop.deals_chunks()) split = fmt::format(", split in {}", loop.count);
    if (!loop.is_lockstep() || (described & ir::bit(loop.axis)) != 0) return;
    described |= ir::bit(loop.axis);
    const char* role = (nest.row_vars() & ir::bit(loop.axis)) == 0 ? "reduction"
                       : loop.axis == nest.rows.back()             ? "rows"
                                                                   : "outer rows";
    const std::string tile = describe_tile(loop);
    const std::string words = fmt::format(", {} {}", role, tile);
    if (!tile.empty() && text.find(words) == std::string::npos) text += words;
  });
  for_each<TileProduct>(loops.kernels.front(), [&](const TileProduct& product) {
    split = fmt::format(", {} block{} of {}{}", product.slots, product.slots > 1 ? "s" : "",
                        product.depth, product.form.unit_type ? ", on matrix units" : "");
  });
  return text + split;
}

}  // namespace kiln::detail::passes
