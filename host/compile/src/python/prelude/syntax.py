"""Compiles a body's text into a function's code, keeping the text's line numbers."""

import ast
import re
from collections.abc import Container, Iterator
from types import CodeType

FILE = "<body>"

# Line numbers in Python's messages count from the body's start, not from the start of the author's file.
_OTHER_LINE = re.compile(r" \(detected at line \d+\)| on line \d+")
_TAB_WIDTHS = (4, 8)


def parse(source: str) -> list[ast.stmt]:
    return _parse(_dedented(re.split(r"\r\n?|\n", source.removeprefix("\ufeff")))).body


def function_code(statements: list[ast.stmt], parameter: str, is_async: bool = False) -> CodeType:
    futures = [
        each for each in statements if isinstance(each, ast.ImportFrom) and each.module == "__future__"
    ]
    module = ast.parse(f"{'async ' if is_async else ''}def body({parameter}): pass")
    function = module.body[0]
    assert isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
    function.body = [each for each in statements if each not in futures] or function.body
    module.body[:0] = futures
    code = compile(module, FILE, "exec", dont_inherit=True)
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


def explain(error: SyntaxError) -> str:
    message = _OTHER_LINE.sub("", error.msg)
    if "outside async function" in message:
        return (
            f"{message}; `fetch` and `host` give their results directly, "
            "and `asyncio.run(main())` runs an async function"
        )
    return f"{type(error).__name__}: {message}"


def imports(statements: list[ast.stmt]) -> Iterator[tuple[str, int, bool]]:
    """The modules that a body must find, with their lines and whether only imports come before them.

    An import inside a block may be meant to fail.
    """
    is_leading = True
    for statement in statements:
        if isinstance(statement, ast.Import):
            yield from ((alias.name, statement.lineno, is_leading) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
            yield statement.module, statement.lineno, is_leading
        elif not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)):
            is_leading = False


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
