#include "fuzz/programs/child.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <system_error>

namespace kiln::test {
namespace {

[[noreturn]] void refuse(const char* call) {
  throw std::system_error(errno, std::generic_category(), call);
}

std::string problem_of(int status) {
  if (WIFEXITED(status)) {
    return status == 0 ? "" : "ended with status " + std::to_string(WEXITSTATUS(status));
  }
  if (WTERMSIG(status) == SIGALRM) return "took too long";
  return std::string("crashed: ") + strsignal(WTERMSIG(status));
}

}  // namespace

pid_t start_child(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) refuse("fork");
  if (child > 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    body();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    std::exit(EXIT_FAILURE);
  }
  std::exit(EXIT_SUCCESS);  // through the exit handlers, which look for leaks
}

Ending wait_for_child() {
  int status = 0;
  const pid_t child = TEMP_FAILURE_RETRY(wait(&status));
  if (child < 0) refuse("wait");
  return {child, problem_of(status)};
}

std::shared_ptr<void> shared_memory(std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) refuse("mmap");
  return {memory, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

}  // namespace kiln::test
