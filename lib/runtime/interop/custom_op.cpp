#include "kiln/custom_op.hpp"

#include "ir/support.hpp"
#include "runtime/graph/definitions.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/graph/tape.hpp"
#include "runtime/interop/external_types.hpp"

namespace kiln {

using detail::Access;
using detail::fail;
using detail::Handle;
namespace ir = detail::ir;
namespace runtime = detail::runtime;

std::int64_t TensorType::size() const { return ir::element_count(shape_); }

void TensorType::require(detail::DType dtype) const {
  if (dtype == dtype_) return;
  fail<ValueError>("a tensor of {} was taken for one of {}", ir::name_of(dtype_),
                   ir::name_of(dtype));
}

CustomOp::CustomOp(std::string name, CustomOpDefinition definition)
    : name_(std::move(name)), definition_(runtime::numbered(std::move(definition))) {
  const CustomOpDefinition& parts = *definition_;
  if (!parts.shape) fail<ValueError>("custom_op: '{}' has no shape rule", name_);
  if (!parts.host && parts.cuda.source.empty() && parts.opencl.source.empty()) {
    fail<ValueError>("custom_op: '{}' has no host function, CUDA C or OpenCL C", name_);
  }
  for (const int size : {parts.cuda.group_size, parts.opencl.group_size}) {
    if (size < 1) fail<ValueError>("custom_op: '{}' has a group size of {}", name_, size);
  }
}

std::vector<Handle> CustomOp::record(std::vector<Handle> operands,
                                     const std::vector<detail::DType>& dtypes) const {
  std::vector<TensorType> operand_types;
  for (const Handle& operand : operands) {
    if (runtime::Tape::is_element(operand)) {
      fail<ValueError>("{}: a lambda's parameter allows element-wise operations only", name_);
    }
    const ir::Type& type = runtime::type_of(operand);
    operand_types.push_back(Access::make<TensorType>(type.dtype, type.shape));
  }

  const std::vector<TensorType> given = definition_->shape(operand_types);
  if (given.size() != dtypes.size() || given.empty()) {
    fail<ValueError>("{}: its shape rule gives {} results, but the call takes {}", name_,
                     given.size(), dtypes.size());
  }
  std::vector<ir::Type> types;
  for (const TensorType& type : given) {
    const detail::DType dtype = Access::dtype(type);
    if (dtype != dtypes[types.size()]) {
      fail<ValueError>("{}: result {} is {}, but the call takes it as {}", name_, types.size(),
                       ir::name_of(dtype), ir::name_of(dtypes[types.size()]));
    }
    types.push_back({dtype, type.shape()});
    if (!runtime::checked_bytes(types.back())) {
      fail<ShapeError>("{}: no tensor can have the shape {}", name_, to_string(type.shape()));
    }
  }

  const std::uint64_t serial = runtime::serial_of(*definition_);
  const Handle tuple = runtime::record(ir::op::External{name_, types, serial}, types[0], operands);
  tuple.get()->definitions = {definition_};
  std::vector<Handle> results;
  for (std::uint32_t i = 0; i < types.size(); ++i) {
    Handle operand = tuple;
    results.push_back(runtime::record(ir::op::Result{i}, types[i], {&operand, 1}));
  }
  return results;
}

}  // namespace kiln
