#include "passes/nest/reason.hpp"

#include "ir/support.hpp"

namespace kiln::detail::passes {

ReasonText text_of(Reason reason) {
  switch (reason) {
    case Reason::none: break;
    case Reason::fusion_off:
      return {"fusion_off", "fusion is off", "leave out {.fuse = false}, KILN_FUSE=0 or --no-fuse"};
    case Reason::own_kernels:
      return {"own_kernels",
              "a sort, a product or a custom operation takes and gives whole tensors in memory",
              "keep the element-wise work on one side of it; a custom operation fuses if it is "
              "written with Kiln's operations or lambdas"};
    case Reason::independent:
      return {"independent", "it shares no loop with the next kernel, or would gain nothing by it",
              "results of one size, or that read the same tensors, can share a kernel"};
    case Reason::copied_view:
      return {"copied_view",
              "a view is copied: to pack a product's operand, to cut a long chain of views, or "
              "because an update overwrites what it shows",
              "packing needs no change; otherwise use fewer views, or update another tensor"};
    case Reason::kernel_between:
      return {"kernel_between", "another kernel must run between it and one of its readers",
              "remove the boundary before that kernel, and this one may go too"};
    case Reason::unfinished_update:
      return {"unfinished_update", "an update or a scatter must finish before its result is read",
              "build the tensor with where, pad or concatenate, which fuse"};
    case Reason::update_target:
      return {"update_target", "the target of an update must be in memory before it is changed",
              "build the tensor with where, pad or concatenate, which fuse"};
    case Reason::scan_order:
      return {"scan_order", "a scan is not read in order along its axis",
              "shift, slice or gather the scan's operand, not its result; an exclusive scan is a "
              "shift by one"};
    case Reason::scatter_order:
      return {"scatter_order",
              "a scatter whose positions may repeat cannot share a loop with a reduction or a scan",
              "pass {.unique = true} if no index repeats"};
    case Reason::partly_read:
      return {"partly_read", "a value is needed whole, but its reader takes only some of it",
              "ask only for the part that you need"};
    case Reason::shapes_differ:
      return {"shapes_differ", "their results have shapes that do not share a loop",
              "reduce over the same axes, or give the results one size"};
    case Reason::overwrites_operand:
      return {"overwrites_operand",
              "it is computed from elements that an update overwrites, and is smaller than a copy "
              "of the update's target",
              "read only the elements that are assigned, or only others"};
    case Reason::dynamic_axis:
      return {"dynamic_axis", "their loops would not end together along an extent that changes",
              "put the axis whose extent changes in the same place in both"};
    case Reason::transform_rows:
      return {"transform_rows",
              "a Fourier transform shares its kernel only with element-wise work on its own rows",
              "transform along one axis, and keep reductions, updates and other rows out of it"};
    case Reason::too_large:
      return {"too_large", "one kernel would be too large to compile quickly",
              "write a long repetition as a while_loop, a scan or a reduction"};
    case Reason::complex_index:
      return {"complex_index",
              "the views between it and its reader make an index that is too long or too wide",
              "merge repeated transposes and reshapes into one transpose of a higher rank"};
    case Reason::too_many_arguments:
      return {"too_many_arguments", "one kernel would take too many arguments",
              "stack small tensors or scalars into one tensor"};
    case Reason::many_readers:
      return {"many_readers", "it is read by many kernels",
              "stack the readers into one operation along a new axis"};
    case Reason::idle_device:
      return {"idle_device",
              "one kernel would have too few independent rows, and leave most of the device idle",
              "reduce along a shorter axis, or batch more rows; a small stored value costs little"};
    case Reason::repeated_work:
      return {"repeated_work",
              "its elements are read several times, and computing them again costs more than "
              "storing them",
              "do the costly work after the shifts, broadcasts or gathers that read it, if the "
              "result allows"};
    case Reason::slower:
      return {"slower", "one kernel is estimated to be slower than two",
              "if a transpose or a slice of yours lies between them, they may fuse without it; "
              "otherwise no change is needed"};
  }
  fail("there is no reason number {}", static_cast<int>(reason));
}

}  // namespace kiln::detail::passes
