#include "passes/verify/verify.hpp"

#include <cstdlib>

namespace kiln::detail::passes {

bool verifying() {
  static const bool wanted = [] {
    const char* given = std::getenv("KILN_VERIFY");
    const std::string_view text = given != nullptr ? given : "";
    if (!text.empty() && text != "0" && text != "1")
      fail<ValueError>("KILN_VERIFY is '{}', but must be 0 or 1", text);
    return text == "1";
  }();
  return wanted;
}

void verify_after(std::string_view pass, const std::function<void()>& check) {
  if (!verifying()) return;
  try {
    check();
  } catch (const Error& error) {
    fail("after the pass '{}': {}", pass, error.what());
  }
}

}  // namespace kiln::detail::passes
