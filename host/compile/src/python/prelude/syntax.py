"""Compiles a body's text into a function's code, keeping the text's line numbers."""

import ast
import re
from collections.abc import Container
from importlib import import_module
from types import CodeType

FILE = "<body>"

# Line numbers in Python's messages count from the body's start, not from the start of the author's file.
_OTHER_LINE = re.compile(r" \(detected at line \d+\)| on line \d+")
_TAB_WIDTHS = (4, 8)


def function_code(source: str, parameter: str) -> CodeType:
    statements = _parse(_dedented(re.split(r"\r\n?|\n", source.removeprefix("\ufeff")))).body
    futures = [
        each for each in statements if isinstance(each, ast.ImportFrom) and each.module == "__future__"
    ]
    module = ast.parse(f"def body({parameter}): pass")
    function = module.body[0]
    assert isinstance(function, ast.FunctionDef)
    function.body = [each for each in statements if each not in futures] or function.body
    module.body[:0] = futures
    code = compile(module, FILE, "exec", dont_inherit=True)
    _check_imports(function.body)
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


def explain(error: SyntaxError) -> str:
    message = _OTHER_LINE.sub("", error.msg)
    if "outside async function" in message:
        return (
            f"{message}; `fetch` and `host` give their results directly, and `http.start` overlaps requests"
        )
    return message if isinstance(error, _MissingModule) else f"{type(error).__name__}: {message}"


class _MissingModule(SyntaxError):
    pass


def _check_imports(statements: list[ast.stmt]) -> None:
    """An import inside a block may be meant to fail, so it is left for the call."""
    for statement in statements:
        names = [alias.name for alias in statement.names] if isinstance(statement, ast.Import) else []
        if isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
            names = [statement.module]
        try:
            for name in names:
                import_module(name)
        except ImportError as error:
            raise _MissingModule(str(error), (FILE, statement.lineno, 0, None)) from None


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _dedented(lines: list[str]) -> list[str]:
    """Text that was cut from inside a function still has that function's indentation."""
    margin = next((_indent(line) for line in lines if line.strip() and line.lstrip()[0] != "#"), "")
    return [line.removeprefix(margin) for line in lines]


def _parse(lines: list[str]) -> ast.Module:
    try:
        return ast.parse("\n".join(lines), FILE)
    except IndentationError:
        # Tabs among spaces are accepted where the usual widths of a tab leave only one meaning.
        readings = {ast.dump(tree): tree for width in _TAB_WIDTHS if (tree := _with_tabs(lines, width))}
        if len(readings) != 1:
            raise
        return readings.popitem()[1]


def _with_tabs(lines: list[str], width: int) -> ast.Module | None:
    def parse(kept: Container[int]) -> ast.Module:
        expanded = [
            line if number in kept else _indent(line).expandtabs(width) + line.lstrip(" \t")
            for number, line in enumerate(lines, 1)
        ]
        return ast.parse("\n".join(expanded), FILE)

    try:
        texts = [node for node in ast.walk(parse(())) if isinstance(node, ast.Constant)]
        return parse({number + 1 for text in texts for number in range(text.lineno, text.end_lineno or 0)})
    except SyntaxError:
        return None
