"""Changes each module-level number in turn, in a copy of the package, and says whether the stored fleet notices.

python -m benchmarks.constants FILE... [--lower] [-k TESTS]
"""

import argparse
import ast
import compileall
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from importlib import import_module
from importlib.util import cache_from_source
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
TESTS = "tests/stored/test_released_scoring.py"
LIBRARIES = ("bottleneck", "pandas", "pyarrow.compute", "pyarrow.csv", "pyarrow.dataset", "pyarrow.parquet", "typer")
ARITHMETIC = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.USub)
STEP = 0.1  # of a value. A small whole number moves by 1


def numbers(name: str, node: ast.expr) -> Iterator[tuple[str, ast.expr, float]]:
    """Those in a value: literals, arithmetic on them like 2**22, and the items of a tuple."""
    if isinstance(node, ast.Tuple):
        for place, item in enumerate(node.elts):
            yield from numbers(f"{name}[{place}]", item)
    elif all(isinstance(part, ARITHMETIC) for part in ast.walk(node)):
        value = eval(ast.unparse(node))
        if type(value) in (int, float):
            yield name, node, value


def constants(source: bytes) -> Iterator[tuple[str, ast.expr, float]]:
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and (value := statement.value):
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
                for name, item in zip(target.elts, value.elts, strict=True):
                    yield from numbers(ast.unparse(name), item)
            else:
                yield from numbers(ast.unparse(target), value)


def with_value(source: bytes, node: ast.expr, value: float) -> bytes:
    lines = source.splitlines(keepends=True)
    before = b"".join(lines[: node.lineno - 1]) + lines[node.lineno - 1][: node.col_offset]
    return before + repr(value).encode() + b"".join(lines[(node.end_lineno or 1) - 1 :])[node.end_col_offset :]


def passes(copy: Path, chosen: str, quiet: bool = True) -> bool:
    """In a fork, which has the libraries already and imports only the package."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        os.chdir(copy)
        sys.path.insert(0, str(copy))
        for stream in (1, 2) if quiet else ():
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        status = pytest.main([TESTS, "-x", "-k", chosen, "--tb=no", "--assert=plain", "--basetemp=scratch"])
        sys.stdout.flush()
        os._exit(status)
    finally:
        os._exit(1)


def check(copy: Path, file: Path, sign: int, chosen: str) -> None:
    path = copy / file.resolve().relative_to(ROOT)
    source = path.read_bytes()
    Path(cache_from_source(str(path))).unlink(missing_ok=True)  # it could pass for that of a change of equal length
    for name, node, value in constants(source):
        step = max(round(STEP * abs(value)), 1) if isinstance(value, int) else STEP * abs(value) or STEP
        changed = value + sign * step
        path.write_bytes(with_value(source, node, changed))
        verdict = "NOT noticed" if passes(copy, chosen) else "noticed"
        print(f"{file}: {name} from {value:g} to {changed:g}: {verdict}", flush=True)
    path.write_bytes(source)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--lower", action="store_true", help="lower each number instead of raising it")
    parser.add_argument("-k", default="gives_its_stored_scores", help="as for pytest; '' takes in alerts and the state")
    given = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    for library in (*LIBRARIES, "hypothesis"):
        import_module(library)
    with tempfile.TemporaryDirectory() as name:
        copy = Path(name)
        for folder in ("pumacli", "tests"):
            shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", copy)
        compileall.compile_dir(copy / "pumacli", quiet=1)
        sys.dont_write_bytecode = True
        if not passes(copy, given.k, quiet=False):
            sys.exit("The tests must pass before anything is changed.")
        for file in given.files:
            check(copy, file, -1 if given.lower else 1, given.k)


if __name__ == "__main__":
    main()
