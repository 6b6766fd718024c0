"""The errors that a user is meant to read. Each names its cause and the remedy."""

from __future__ import annotations

from collections.abc import Iterable


class EvenkeelError(Exception):
    """An expected failure. `details` become keys of the failed task's result."""

    def __init__(self, message: str, **details: object) -> None:
        super().__init__(message)
        self.details = details


class InputError(EvenkeelError):
    """Mistakes in what the user gave us, all reported at once."""

    def __init__(self, problems: str | Iterable[str]) -> None:
        self.problems = [problems] if isinstance(problems, str) else list(dict.fromkeys(problems))
        if len(self.problems) == 1:
            message = self.problems[0]
        else:
            message = "\n- ".join([f"{len(self.problems)} mistakes:", *self.problems])
        super().__init__(message, problems=self.problems)


class RefusedError(EvenkeelError):
    """The request is well formed, but unsafe or impossible on this cluster as it stands."""


def refuse_for(reasons: list[str], headline: str) -> None:
    if reasons:
        raise RefusedError("\n- ".join([headline, *reasons]), obstacles=reasons)
