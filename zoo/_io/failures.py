"""How the command and the recipes end when the input is bad."""

import contextlib
import os
import re
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def plain_errors(program: str) -> Iterator[None]:
    """One message and exit status 2 for bad input; status 130 for Ctrl-C."""
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ValueError, OSError) as error:
        print(f"{program}: error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        print(f"\n{program}: interrupted", file=sys.stderr)
        raise SystemExit(130) from None
    except Exception as error:  # TensorFlow has its own ways to run out of memory
        if not (isinstance(error, MemoryError) or re.search("OOM when|failed to map", str(error))):
            raise
        print(f"{program}: error: out of memory. Free some, or use less data.", file=sys.stderr)
        raise SystemExit(2) from None
