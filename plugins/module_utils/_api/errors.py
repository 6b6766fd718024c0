"""How a request fails, and what that says about trying again."""

from __future__ import annotations

from .._model.errors import EvenkeelError

_NOT_FORWARDED = (503, 595)
_ANSWER_LOST = (502, 504, 596, 597, 599)


class RequestError(EvenkeelError):
    transient = False  # the same request may succeed in a moment
    uncertain = False  # a write may have taken effect all the same


class ApiError(RequestError):
    """The server said no. `message` is its whole explanation, not only the first line."""

    def __init__(self, request: str, status: int, message: str) -> None:
        super().__init__(f"Proxmox answered {request} with {status}: {message}", status=status)
        self.status = status
        self.message = message
        self.uncertain = status in _ANSWER_LOST or "locked command timed out" in message
        self.transient = (
            self.uncertain or status in _NOT_FORWARDED or "got lock request timeout" in message
        )

    @property
    def stale_digest(self) -> bool:
        return "detected modified configuration" in self.message

    @property
    def not_implemented(self) -> bool:
        """This release of Proxmox has no such call."""
        return self.status == 501


class UnreachableError(RequestError):
    """No answer came."""

    def __init__(self, message: str, *, uncertain: bool = False, transient: bool = True) -> None:
        super().__init__(message)
        self.uncertain = uncertain
        self.transient = transient


class LoginError(EvenkeelError):
    """The credentials were refused."""
