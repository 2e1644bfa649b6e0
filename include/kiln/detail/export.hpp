#pragma once

/// Marks what libkiln exports. Everything else, LLVM included, is hidden.
#define KILN_API __attribute__((visibility("default")))
