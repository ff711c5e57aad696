"""What Bromide raises. Each message names the cause and, where there is one, the cure."""


class Error(Exception):
    """The base of Bromide's errors."""


class CompileError(Error):
    """A pipeline or its schedule is ill-formed, or cannot be built for the target."""


class RunError(Error, RuntimeError):
    """A call was given unsuitable arguments, or its device failed."""


class OutOfMemory(RunError, MemoryError):
    """An allocation failed. The device, the program and the arguments stay usable."""


class FileError(Error, OSError):
    """A file is missing, unwritable, damaged or of an unsupported kind."""


class InternalError(Error):
    """A bug in Bromide itself."""


class BromideWarning(UserWarning):
    """Something works, but more slowly than it could."""


HalideError = Error
