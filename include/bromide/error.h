// The exceptions that Bromide throws. Each message names the cause and, where one exists, the cure.
#pragma once

#include <stdexcept>

namespace bromide {

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A pipeline or its schedule is ill-formed, or cannot be built for the target.
class CompileError : public Error {
 public:
  using Error::Error;
};

/// A call was given unsuitable arguments, or its device failed.
class RuntimeError : public Error {
 public:
  using Error::Error;
};

/// An allocation failed. The device, the program and the arguments stay usable.
class OutOfMemory : public RuntimeError {
 public:
  using RuntimeError::RuntimeError;
};

/// A file is missing, unwritable, damaged or of an unsupported kind.
class FileError : public Error {
 public:
  using Error::Error;
};

/// A bug in Bromide itself.
class InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace bromide
