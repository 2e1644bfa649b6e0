#pragma once

// Tensors may be globals, so the runtime is used while threads and the process are ending.

namespace kiln::detail::runtime {

/// An object that is made on first use and never destroyed.
template <class T>
T& immortal() {
  static T* const object = new T();
  return *object;
}

/// This thread's `T`, made on first use; null once the thread has destroyed it.
template <class T>
class PerThread {
 public:
  static T* get() {
    T* object = current;
    return object != nullptr ? object : create();
  }

 private:
  struct Owner {
    ~Owner() {
      current = nullptr;
      ended = true;
    }
    T object;
  };

  [[gnu::noinline]] static T* create() {
    if (ended) return nullptr;
    thread_local Owner owner;
    return current = &owner.object;
  }

  static inline constinit thread_local T* current = nullptr;
  static inline constinit thread_local bool ended = false;
};

}  // namespace kiln::detail::runtime
