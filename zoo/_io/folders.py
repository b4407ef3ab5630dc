"""The layout of a command's --out folder, which the commands write and `zoo.load` reads."""

TASK_FOLDER = "model"
