"""The errors that the package raises on purpose."""

import reprlib


class ExactFilterError(ValueError):
    """A refusal. The message names the cause and the way out."""


class TooLargeError(ExactFilterError):
    """The job is estimated to pass one of the `limits`, or has run out of time."""


class NotExplicitError(ExactFilterError):
    """This law has moments, but no known distribution function."""


class RuledOutError(ExactFilterError):
    """A parameter is at a limit, such as a frequency of 0, where the data have no positive likelihood."""


class PrecisionError(ExactFilterError):
    """The digits asked for could not be proven."""


def shown(value: object) -> str:
    """A user's value as it may stand in a message: short, with control characters escaped."""
    if isinstance(value, str):
        return repr(value if len(value) <= 60 else value[:57] + "...")
    try:
        text = reprlib.repr(value) if isinstance(value, list | tuple | dict | set) else str(value)
    except ValueError:  # Python does not print integers of more than 4,300 digits
        return "a very long number"
    return text if len(text) <= 60 and text.isprintable() else shown(text)
