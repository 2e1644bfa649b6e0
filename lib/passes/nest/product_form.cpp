#include "passes/nest/product_form.hpp"

#include <algorithm>

#include "passes/nest/terms.hpp"

namespace kiln::detail::passes {
namespace {

using Kind = Term::Kind;
using Sum = ProductForm::Sum;

const ir::op::Reduce& operation_of(const Term& term) { return *term.node->as<ir::op::Reduce>(); }

std::optional<Sum> as_sum(const Nest& nest, TermId id) {
  const Term& term = nest[id];
  const ir::op::Reduce& op = operation_of(term);
  if (op.in_order || !is_float(term.dtype) || is_half(term.dtype) ||
      term.feed == Term::Feed::states)
    return std::nullopt;
  if (op.of_softmax) return Sum{id, term.operands[0], op.arity > 2 ? term.operands[2] : no_term};
  if (op.combiner != ir::Combiner::sum) return std::nullopt;
  return Sum{id, term.operands[0], term.feed == Term::Feed::factors ? term.operands[1] : no_term};
}

/// The reductions that a term is computed from, however deep.
std::vector<TermId> reductions_under(const Nest& nest, TermId root) {
  std::vector<TermId> terms = root != no_term ? terms_under(nest, {root}) : std::vector<TermId>();
  std::erase_if(terms, [&](TermId id) { return nest[id].kind != Kind::reduce; });
  return terms;
}

/// Finds the products under a table, each with the factor that `axis` walks on its right.
bool find_inner(const Nest& nest, TermId table, ProductForm& form) {
  for (const TermId id : reductions_under(nest, table)) {
    std::optional<Sum> sum = as_sum(nest, id);
    if (!sum || nest[id].feed != Term::Feed::factors || nest.limits.contains(nest[id].var) ||
        reductions_under(nest, id).size() > 1) {
      return false;
    }
    const auto walks = [&](TermId factor) { return (nest.vars(factor) & ir::bit(form.axis)) != 0; };
    if (walks(sum->left)) std::swap(sum->left, sum->right);
    if (walks(sum->left) || !walks(sum->right)) return false;
    form.inner.push_back(*sum);
  }
  return true;
}

/// The term that this one widens, or else itself.
TermId without_cast(const Nest& nest, TermId id) {
  const Term& term = nest[id];
  const bool widens = term.kind == Kind::compute && term.op == ScalarOp::cast &&
                      term.dtype == DType::f32 && is_half(nest[term.operands[0]].dtype);
  return widens ? term.operands[0] : id;
}

void use_matrix_units(const Nest& nest, ProductForm& form) {
  std::vector<TermId*> factors;
  bool is_rough = true;
  for (auto* sums : {&form.sums, &form.inner}) {
    for (Sum& sum : *sums) {
      if (sum.right == no_term) continue;
      const Term& term = nest[sum.term];
      is_rough &= operation_of(term).rough;
      if (is_softmax(term) && !operation_of(term).rough) return;
      if (!is_softmax(term)) factors.push_back(&sum.left);
      factors.push_back(&sum.right);
    }
  }
  const auto narrow_type = [&](const TermId* id) { return nest[without_cast(nest, *id)].dtype; };
  const DType type = narrow_type(factors.front());
  if (is_half(type) && std::ranges::count(factors, type, narrow_type) == std::ssize(factors)) {
    form.unit_type = type;
    for (TermId* factor : factors) *factor = without_cast(nest, *factor);
  } else if (is_rough && !form.is_chain && nest[form.sums[0].term].dtype == DType::f32) {
    form.unit_type = DType::f32;
  }
}

}  // namespace

bool is_softmax(const Term& term) { return operation_of(term).of_softmax; }

ProductForm ProductForm::mirrored() const {
  ProductForm form = *this;
  std::swap(form.left_rows, form.right_rows);
  for (Sum& sum : form.sums) std::swap(sum.left, sum.right);
  return form;
}

std::optional<ProductForm> product_form(const Nest& nest, bool has_matrix_units) {
  ProductForm form;
  for (TermId id = 0; id < nest.size(); ++id) {
    if (nest[id].kind != Kind::reduce || (nest.vars(id) & ~nest.row_vars()) != 0) continue;
    std::optional<Sum> sum = as_sum(nest, id);
    if (!sum || (form.axis != no_var && form.axis != nest[id].var)) return std::nullopt;
    if (!is_softmax(nest[id]) && !reductions_under(nest, sum->right).empty())
      std::swap(sum->left, sum->right);
    form.axis = nest[id].var;
    if (!find_inner(nest, sum->left, form) || !reductions_under(nest, sum->right).empty())
      return std::nullopt;
    form.is_chain |= is_softmax(nest[id]) || !form.inner.empty();
    form.sums.push_back(*sum);
  }
  if (form.sums.empty() || (form.is_chain && form.sums.size() > 1)) return std::nullopt;

  ir::VarSet left = 0;
  ir::VarSet right = 0;
  for (const Sum& sum : form.sums) {
    if (sum.right == no_term && form.inner.empty()) return std::nullopt;
    left |= nest.vars(sum.left);
    right |= nest.vars(sum.right);
  }
  form.right_rows = right & ~left & nest.row_vars();
  for (const Sum& sum : form.inner) {
    if (nest[sum.term].dtype != nest[form.sums[0].term].dtype) return std::nullopt;
    right |= nest.vars(sum.right);
  }
  form.left_rows = left & ~right & nest.row_vars();
  if (has_matrix_units) use_matrix_units(nest, form);
  return form;
}

}  // namespace kiln::detail::passes
