"""The command line's grammar."""

import argparse
from typing import Any


def _file_flags(command: Any) -> None:
    command.add_argument("file", metavar="FILE", help="CSV, TSV, either gzipped, Excel or Parquet")
    add = command.add_argument_group("reading the file").add_argument
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="where the dates cannot tell")
    add(
        "--decimal", choices=[".", ","], metavar="MARK", help=". or , where the numbers cannot tell"
    )
    add("--sheet", help="of an Excel file")
    add("--encoding", default="utf-8-sig", help="of a text file (default: UTF-8)")


def _column_flags(command: Any) -> None:
    add = command.add_argument_group(
        "columns", "Time, id and target are found when evident."
    ).add_argument
    add("--time", metavar="C", help="dates or whole numbers")
    for name, about in {
        "target": "what to forecast",
        "id": "what tells one series from another",
        "past": "covariates known only up to the present",
        "future": "covariates known in advance, given in rows with an empty target",
        "static": "covariates that are fixed for a series",
    }.items():
        add(f"--{name}", nargs="+", action="extend", metavar="C", help=about)
    add(
        "--absent",
        choices=["missing", "zero"],
        default="missing",
        help="what a date with no row means",
    )


def _training_flags(command: Any, out: str) -> None:
    add = command.add_argument
    add("--out", default=out, metavar="DIR", help=f"default: {out}")
    add("--model", default="auto", help="auto, or a name from `zoo list`")
    add("--budget", type=float, default=1.0, help="scales the training effort")
    add("--seed", type=int, default=0)
    add("--strategy", default="auto", help="auto, cpu, gpu, mirrored or multi_worker")
    add("--checkpoint", metavar="DIR", help="resume from here after an interruption")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="zoo", description="Recurrent networks for tables.")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, about: str) -> Any:
        return commands.add_parser(name, help=about, description=f"{about[0].upper()}{about[1:]}.")

    forecast = command("forecast", "forecast a table, with intervals, a backtest and a report")
    _file_flags(forecast)
    _column_flags(forecast)
    add = forecast.add_argument
    add("--horizon", type=int, required=True, metavar="H", help="steps to forecast")
    add("--window", type=int, help="steps of history to read")
    add("--season", type=int, help="steps in a season")
    add("--levels", type=float, nargs="+", default=[80, 95], help="of the intervals, in percent")
    add("--point", choices=["median", "mean"], default="median", help="means add up")
    add("--folds", type=int, help="of the backtest; 0 skips it")
    _training_flags(forecast, out="forecast")

    classify = command("classify", "learn to label texts, with a test and a report")
    _file_flags(classify)
    classify.add_argument("--text", required=True, metavar="C", help="the column of texts")
    classify.add_argument("--label", required=True, metavar="C", help="the column of labels")
    _training_flags(classify, out="classifier")

    inspect = command("inspect", "show how a table is read")
    _file_flags(inspect)
    _column_flags(inspect)
    inspect.add_argument("--csv", action="store_true", help="print it as id,time,value")

    predict = command("predict", "apply a saved model to a table")
    predict.add_argument(
        "model", metavar="MODEL", help="a folder that `forecast` or `classify` saved"
    )
    predict.add_argument("--text", metavar="C", help="the column of texts, if not as in training")
    _file_flags(predict)
    predict.add_argument("--out", metavar="FILE", help="default: standard output")

    export = command("export", "export a saved task or a .keras model, to run without zoo")
    add = export.add_argument
    add("model", metavar="MODEL")
    add("path", metavar="PATH")
    add("--format", choices=["saved_model", "onnx", "litert"], help="default: by PATH's ending")
    add("--stream", action="store_true", help="export one step, with explicit state")
    add("--batch-size", type=int, help="fix the batch size")
    add("--steps", type=int, help="fix the length")

    command("list", "list the models")
    return top
