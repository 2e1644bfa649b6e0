#include "passes/lower/kernel_name.hpp"

#include <algorithm>

#include "passes/nest/terms.hpp"

namespace kiln::detail::passes {
namespace {

constexpr std::size_t most_words = 4;

struct Word {
  std::string text;
  int weight = 0;
};

Word word_for(const Nest& nest, TermId id) {
  constexpr int foremost = 100;
  const Term& term = nest[id];
  switch (term.kind) {
    case Term::Kind::compute: {
      const bool finds_a_start = nest.vars(id) == 0 && !is_float(term.dtype);
      return {finds_a_start ? "" : std::string(ir::info(term.op).name), cost_of(term)};
    }
    case Term::Kind::philox: return {"random", cost_of(term)};
    case Term::Kind::linalg: return {std::string(problem_of(term).name()), foremost};
    case Term::Kind::sort: return {"sort", foremost};
    case Term::Kind::loop: return {"loop", cost_of(term)};
    case Term::Kind::check: return {"index", foremost};
    case Term::Kind::scan: return {"scan_" + std::string(combiner_name(term)), foremost};
    case Term::Kind::reduce: return {std::string(combiner_name(term)), foremost};
    default: return {};
  }
}

}  // namespace

std::string kernel_name(const Nest& nest, std::string_view label) {
  std::vector<Word> words;
  for (TermId id = 0; id < nest.size(); ++id) {
    Word word = word_for(nest, id);
    if (!word.text.empty() && std::ranges::count(words, word.text, &Word::text) == 0)
      words.push_back(std::move(word));
  }
  std::ranges::stable_sort(words, std::greater(), &Word::weight);
  words.resize(std::min(words.size(), most_words));

  std::string name(label);
  for (const Word& word : words) name += '_' + word.text;
  return words.empty() && nest.transforms.empty() ? name + "_copy" : name;
}

std::string kernel_name(const LoopNest& loops, const Block& kernel, std::string_view label) {
  std::string name = kernel_name(*loops.nest, label);
  const For* outermost = kernel.front().as<For>();
  if (outermost != nullptr && outermost->deals_chunks())
    name += &kernel == &loops.kernels.back() ? "_chunks" : "_totals";
  return name;
}

}  // namespace kiln::detail::passes
