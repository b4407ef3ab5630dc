"""Run Python in a new process without paying for TensorFlow's import each time.

A fork server imports the libraries once, and never zoo. Each run is a fork of it, so it starts with
no model, no kernel, no registered layer and no TensorFlow runtime, as a fresh interpreter would.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["keras", "numba", "pandas", "sklearn.linear_model"])


def _main(words, environment, folder, streams):
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for number, path in enumerate(streams, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    if words[0] == "-c":
        sys.argv = ["-c", *words[2:]]
        exec(words[1], {"__name__": "__main__"})
    else:
        sys.argv = words
        sys.path.insert(0, str(Path(words[0]).parent))
        runpy.run_path(words[0], run_name="__main__")


def forked(*words, **environment):
    """Like `python WORDS...`, for a path or -c. Variables read at import have no effect."""
    words = [str(word) for word in words]
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, "out"), Path(folder, "err")]
        arguments = (words, dict(os.environ) | environment, os.getcwd(), streams)
        process = _CONTEXT.Process(target=_main, args=arguments)
        process.start()
        process.join()
        printed = [path.read_text("utf-8") for path in streams]
    return subprocess.CompletedProcess(words, process.exitcode, *printed)


def fresh(*words, **environment):
    """`python WORDS...` itself."""
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
