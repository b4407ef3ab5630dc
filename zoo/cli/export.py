"""`zoo export`."""

from argparse import ArgumentParser, Namespace

import zoo

from .tasks import load


def add_flags(command: ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL")
    add("path", metavar="PATH")
    add("--format", choices=["saved_model", "onnx", "litert"], help="default: by PATH's ending")
    add("--stream", action="store_true", help="export one step, with explicit state")
    add("--batch-size", type=int, help="fix the batch size")
    add("--steps", type=int, help="fix the length")
    add("--quantize", choices=["int8"], help="store the weights in 8 bits (onnx and litert)")


def run(args: Namespace) -> None:
    saved = load(args.model)
    if args.stream and hasattr(saved, "servable"):
        raise ValueError("--stream is for .keras models. Export a task without it.")
    zoo.export(
        zoo.Stream(saved) if args.stream else saved,
        args.path,
        args.format,
        batch_size=args.batch_size,
        steps=args.steps,
        quantize=args.quantize,
    )
    print(f"Wrote {args.path}, and checked it against the original.")
