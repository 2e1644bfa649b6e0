#pragma once

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "kiln/kiln.hpp"
#include "support/devices.hpp"
#include "support/faulty_device.hpp"

namespace kiln::test {

using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// The usual size of a test's tensors of floats.
inline constexpr std::int64_t n = 1 << 14, bytes = n * sizeof(float);

/// A stored tensor, made without a kernel.
template <class T = float>
Tensor<T> filled(const Shape& shape, std::type_identity_t<T> value) {
  std::size_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return tensor(std::vector<T>(count, value), shape);
}

/// Runs a test on a device of its own, whose pool and caches start empty.
class OnNewDevice : public testing::Test, protected FaultyDevice {
 protected:
  OnNewDevice() { reset_stats(); }

 private:
  DeviceScope scope_{device};
  OptionsScope options_{{.fuse = true}};
};

/// A private folder that is removed afterwards.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = testing::TempDir() + "kiln-test-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) throw IoError("cannot make " + name);
    path_ = name;
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::vector<std::filesystem::path> files() const {
    return {std::filesystem::directory_iterator(path_), {}};
  }

 private:
  std::filesystem::path path_;
};

inline std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

inline void write_file(const std::filesystem::path& path, const std::string& bytes) {
  std::ofstream(path) << bytes;
}

/// Sets an environment variable, or unsets it, until the scope ends.
class VariableScope {
 public:
  VariableScope(const char* name, const std::optional<std::string>& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    set(value);
  }
  VariableScope(const VariableScope&) = delete;
  VariableScope& operator=(const VariableScope&) = delete;
  ~VariableScope() { set(old_); }

 private:
  void set(const std::optional<std::string>& value) {
    value ? setenv(name_, value->c_str(), 1) : unsetenv(name_);
  }

  const char* name_;
  std::optional<std::string> old_;
};

/// Forks a child that succeeds if `body` says so. One that hangs is ended by an alarm.
inline pid_t start_child(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child != 0) return child;
  alarm(120);
  try {
    _exit(body() ? 0 : 1);
  } catch (...) {
    _exit(2);
  }
}

/// The child's status as `waitpid` gives it: 0 for success.
inline int wait_for(pid_t child) {
  int status = -1;
  if (child > 0) waitpid(child, &status, 0);
  return status;
}

}  // namespace kiln::test
