#include "support/traced.hpp"

#include "runtime/evaluate/evaluate.hpp"
#include "runtime/graph/node.hpp"
#include "runtime/graph/pending.hpp"
#include "runtime/transform/trace.hpp"

namespace kiln::test {

using namespace detail;

ir::HostTensor on_host(const Handle& value) {
  ir::HostTensor result(runtime::type_of(value));
  if (const auto* scalar = std::get_if<ir::op::Scalar>(&value.get()->operation)) {
    result.set(0, {scalar->value});
  } else {
    runtime::read(value, result.bytes.data());
  }
  return result;
}

Traced::Traced(const std::function<Handles(Handles)>& function, const Handles& arguments) {
  runtime::Trace trace(arguments);
  graph = *trace.close({function({trace.parameters().begin(), trace.parameters().end()})})[0];
  for (const Handles* values : {&arguments, &trace.captures()}) {
    for (const Handle& value : *values) inputs.push_back(on_host(value));
  }
}

}  // namespace kiln::test
