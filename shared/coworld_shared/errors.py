"""The failures a user can act on. Each message names the cause and the fix; each class fixes an exit code."""

MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
"""What reading a document of the wrong shape can raise."""


class CoworldError(Exception):
    """The work is incomplete, or a check failed."""

    exit_code = 1


class InputError(CoworldError):
    """A flag, file or name is wrong."""

    exit_code = 2


class PlatformError(CoworldError):
    """The platform or the login failed. `status` is the HTTP status, when there was an answer."""

    exit_code = 3

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class RefusedError(PlatformError):
    """The platform understood the call and turned it down, so sending it again cannot help."""

    exit_code = 2


class QueueFullError(PlatformError):
    """The account has too many episodes waiting. The same call will pass later."""


class PermitError(PlatformError):
    """A hosted agent needs its human's permit for this call. Nothing was done."""
