"""Starts the command line. It stands outside the package, so that it runs before anything is imported."""

import gc


def main() -> int:
    """The process is ours, and need not comb the libraries for garbage: not as they load, and not at exit."""
    gc.disable()
    from exactfilter import cli

    gc.freeze()
    gc.enable()
    return cli.main()
