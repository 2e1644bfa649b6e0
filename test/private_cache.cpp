#include <cstdlib>

// Part of every test binary, so that one run by hand also keeps out of the user's kernel cache.
[[maybe_unused]] static const int cache_chosen = setenv("KILN_CACHE_DIR", KILN_TEST_CACHE_DIR, 0);
// Every pass is then followed by its verifier.
[[maybe_unused]] static const int verifiers_chosen = setenv("KILN_VERIFY", "1", 0);
