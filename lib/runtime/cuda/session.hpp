#pragma once

#include <functional>
#include <memory>
#include <type_traits>

#include "runtime/cuda/api.hpp"
#include "runtime/device/backend.hpp"
#include "runtime/gpu/staging.hpp"

namespace kiln::detail::runtime::cuda {

/// A context, as it was when Kiln started to use it. The application's `cudaDeviceReset` destroys
/// every stream, event and buffer in a primary context, and the driver may crash on their handles.
/// The context's own handle survives that, but its id does not.
struct Context {
  CUcontext handle = nullptr;
  unsigned long long id = 0;

  /// Whether what was made in it may still be given to the driver.
  [[nodiscard]] bool is_alive() const;
  /// Throws a `DeviceError` that says why, if it is not alive.
  void check() const;
};

/// Makes a context current, and then leaves the thread with the one that it had.
class ContextScope {
 public:
  explicit ContextScope(const Context& context);
  ~ContextScope();
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  bool pushed_ = false;
};

/// Runs `release` in a context and reports nothing: it fails only when there is nothing left to
/// release, because the process is ending or was forked, or the context is lost.
void release_in(const Context& context, const std::function<void()>& release) noexcept;

/// A handle that is released in its context.
template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, std::function<void(Handle)>>;

template <class Handle>
Owned<Handle> own(const Context& context, Handle handle, CUresult (*release)(Handle)) {
  return {handle, [=](Handle h) { release_in(context, [=] { release(h); }); }};
}

/// A device's primary context, which the caller's own CUDA code shares, and Kiln's stream in it.
class Session {
 public:
  explicit Session(CUdevice device);

  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] CUstream stream() const { return stream_.get(); }
  Staging& staging() { return staging_; }

  // These need the context to be current.
  [[nodiscard]] Owned<CUevent> make_event(unsigned flags) const;
  /// Makes what is queued on `later` from now on wait for what is now on `earlier`.
  void order(CUstream earlier, CUstream later) const;

 private:
  Context context_;
  Owned<CUcontext> retained_;
  Owned<CUstream> stream_;
  Staging staging_;
};

std::unique_ptr<Event> record_event(std::shared_ptr<Session> session);

}  // namespace kiln::detail::runtime::cuda
