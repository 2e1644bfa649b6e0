#pragma once

#include <stdexcept>

#include "kiln/detail/export.hpp"

namespace kiln {

/// The base of everything that Kiln throws. After a throw every other tensor is intact.
class KILN_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Shapes or axes that do not fit the operation. Thrown at the call.
class KILN_API ShapeError : public Error {
 public:
  using Error::Error;
};

/// An argument whose value the operation cannot take. Thrown at the call.
class KILN_API ValueError : public Error {
 public:
  using Error::Error;
};

/// An index out of range: at the call for an integer, at every read for an index tensor.
class KILN_API IndexError : public Error {
 public:
  using Error::Error;
};

/// A device that is missing, cannot run the work, or whose driver reported a failure.
class KILN_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// An allocation that the device or `KILN_MEMORY_LIMIT` does not allow.
class KILN_API OutOfMemory : public Error {
 public:
  using Error::Error;
};

/// A file that cannot be read or written, or does not hold what it should.
class KILN_API IoError : public Error {
 public:
  using Error::Error;
};

/// Text that is not valid IR.
class KILN_API ParseError : public Error {
 public:
  using Error::Error;
};

/// A bug in Kiln itself.
class KILN_API InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace kiln
