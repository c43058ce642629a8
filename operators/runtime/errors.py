"""The failures that users see as one message."""

import traceback
from collections.abc import Iterable
from difflib import get_close_matches


class IslandsError(Exception):
    """A failure whose message alone tells the user what to do."""


class InputError(IslandsError, ValueError):
    """A setting or a file that cannot be used."""


class ObjectiveError(IslandsError):
    """The user's objective raised, crashed, hung, or never gave a number."""


class EvaluationFailedError(Exception):
    """Its message completes "The objective ...". `cause` is one line that is the same for failures of one kind."""

    def __init__(self, message: str, cause: str = "", status: str = "failed") -> None:
        super().__init__(message)
        self.cause, self.status = cause or message, status
        self.folder: str | None = None  # the call's own, if it had one


def users_traceback(error: BaseException) -> str:
    """An exception's traceback, without the frame that caught it."""
    own_frame = error.__traceback__
    return "".join(traceback.format_exception(type(error), error, own_frame and own_frame.tb_next)).rstrip()


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = list(known)
    by_lower_case = {name.lower(): name for name in names}
    if close := get_close_matches(word.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[close[0]]}?"
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
