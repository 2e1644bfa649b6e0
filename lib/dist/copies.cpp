// The collectives that move elements and do not combine them.

#include "dist/call.hpp"
#include "kiln/create.hpp"

namespace kiln::detail::collective {

Handle shard(const GroupRef& group, const Handle& x) {
  return take_rows(x, even_part(row_count("shard", x), group->ranks.rank(), group->ranks.size()));
}

Handle all_gather(const GroupRef& group, const Handle& x) {
  Call call(*group, "all_gather", x, {.rows = Rows::uneven});
  row_count("all_gather", x);
  if (call.alone()) return x;
  Handle whole = call.delivered(gather_parts(call, x, call.parts()));
  return with_transpose(x, std::move(whole),
                        [group, mine = call.parts()[call.rank()]](const Handle& gradient) {
                          return take_rows(all_reduce_gradient(group, gradient), mine);
                        });
}

Handle broadcast(const GroupRef& group, const Handle& x, std::int64_t root) {
  const bool is_root = group->ranks.rank() == root;
  Call call(*group, fmt::format("broadcast(root {})", root), x, {.reads_operand = is_root});
  if (root < 0 || root >= call.size()) {
    fail<ValueError>("broadcast: there is no rank {} in a group of {}", root, call.size());
  }
  if (call.alone()) return x;
  const Unwritten result = call.incoming(shape_of(x));
  call.transport().broadcast(is_root ? call.outgoing(x) : result.data, result.data,
                             size_of(x) * size_of(element_type(x)), static_cast<int>(root));
  return with_transpose(x, call.delivered(result.value), [group, is_root](const Handle& gradient) {
    const Handle total = all_reduce_gradient(group, gradient);
    return is_root ? total : ops::zeros_like(total);
  });
}

}  // namespace kiln::detail::collective
