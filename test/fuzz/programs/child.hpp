#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

// Programs run in child processes, so that one that crashes or hangs is a failure like any other.
// A process that starts children must not have used a device.

namespace kiln::test {

/// Runs the function in a new process, which ends with it or with its parent.
pid_t start_child(const std::function<void()>& body);

struct Ending {
  pid_t child;
  std::string problem;  ///< empty if its function returned
};

/// Waits for one of this process's children.
Ending wait_for_child();

/// Zeroed memory that later children share with this process.
std::shared_ptr<void> shared_memory(std::size_t bytes);

template <class T>
std::shared_ptr<T> shared_with_children() {
  const std::shared_ptr<void> memory = shared_memory(sizeof(T));
  return {memory, new (memory.get()) T()};
}

/// Text that can live in such memory. A long one is cut short.
class Note {
 public:
  void set(std::string_view text) { text_[text.copy(text_.data(), text_.size() - 1)] = '\0'; }
  /// The text, or `otherwise` if there is none.
  [[nodiscard]] std::string value_or(const std::string& otherwise) const {
    return text_[0] != '\0' ? text_.data() : otherwise;
  }

 private:
  std::array<char, 1024> text_{};
};

}  // namespace kiln::test
