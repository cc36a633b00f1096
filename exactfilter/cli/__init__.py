"""The command line. Answers go to standard output; progress and messages to standard error."""

import os
import sys
from collections.abc import Sequence

import cyclopts

from exactfilter.cli.commands import app_for
from exactfilter.display.tables import printable
from exactfilter.errors import ExactFilterError

REFUSED, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def main(words: Sequence[str] | None = None) -> int:
    """The exit status: 0, or 1 if a check failed, or 2 if the input was refused."""
    words = sys.argv[1:] if words is None else words
    try:
        status = app_for(words[0] if words else "")(words, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except (ExactFilterError, cyclopts.CycloptsError) as error:
        print(f"exactfilter: {printable(' '.join(str(error).split(chr(10))))}", file=sys.stderr)
        return REFUSED
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return PIPE_CLOSED
    except OSError as error:
        print(f"exactfilter: {printable(str(error))}", file=sys.stderr)
        return REFUSED
    return int(status or 0)
