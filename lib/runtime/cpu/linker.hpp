#pragma once

#include <memory>
#include <string>

namespace kiln::detail::runtime::cpu {

/// An object file linked into this process by LLVM ORC, until this is destroyed. Each has a session
/// of its own, so that threads share no lock and a forked child finds none held.
class LinkedObject {
 public:
  /// Throws `DeviceError` if the object is damaged or lacks the symbol `entry`.
  LinkedObject(const std::string& object, const std::string& entry);
  ~LinkedObject();
  LinkedObject(const LinkedObject&) = delete;
  LinkedObject& operator=(const LinkedObject&) = delete;
  LinkedObject(LinkedObject&&) = delete;
  LinkedObject& operator=(LinkedObject&&) = delete;

  [[nodiscard]] void* entry() const { return entry_; }

 private:
  class Session;
  std::unique_ptr<Session> session_;
  void* entry_ = nullptr;
};

}  // namespace kiln::detail::runtime::cpu
