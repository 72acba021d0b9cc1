"""The package stays small enough to read, and its modules keep to themselves."""

import ast
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "missic"
SOURCES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path.read_text("utf-8")
    for path in PACKAGE.rglob("*.py")
}
TREES = {name: ast.parse(text) for name, text in SOURCES.items()}


def is_docstring(node):
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def code_lines(name):
    strings = filter(is_docstring, ast.walk(TREES[name]))
    prose = {line for node in strings for line in range(node.lineno, node.end_lineno + 1)}
    lines = enumerate(map(str.strip, SOURCES[name].splitlines()), 1)
    return sum(bool(line) and line[0] != "#" and number not in prose for number, line in lines)


def imports(name):
    """List (module, imported name) for the package's own modules."""
    for node in ast.walk(TREES[name]):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
            for alias in node.names:
                whole = f"{base}.{alias.name}"
                yield (whole if whole in TREES else base), alias.name


def reach(name):
    return {found for module, _ in imports(name) for found in {module, *reach(module)}}


OVER = pytest.mark.xfail(strict=True, reason="over its budget")


@pytest.mark.parametrize(
    ("prefix", "budget"),
    [
        ("missic.core", 750),
        ("missic.inputs", 400),
        pytest.param("missic", 4000, marks=OVER),
    ],
)
def test_the_size_budget(prefix, budget):
    assert sum(code_lines(name) for name in TREES if name.startswith(prefix)) <= budget


def test_no_import_cycle_and_no_inputs_in_the_core():
    TopologicalSorter({name: dict(imports(name)) for name in TREES}).prepare()
    assert not [name for name in reach("missic.core.selection") if ".inputs" in name]


def test_init_files_only_re_export():
    for name in (name for name in TREES if name.endswith("__init__")):
        for node in TREES[name].body:
            is_dunder = isinstance(node, ast.Assign) and node.targets[0].id.startswith("__")
            assert is_docstring(node) or is_dunder or isinstance(node, ast.ImportFrom), name


def test_no_module_reads_the_private_names_of_another():
    for name, tree in TREES.items():
        used = [imported for _, imported in imports(name)]
        own = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)}
        for node in ast.walk(tree):
            if isinstance(node, ast.Attribute):
                is_own = ast.unparse(node.value) in ("self", "super()", "sys")
                (own.add if is_own else used.append)(node.attr)
        assert not {each for each in used if each[0] == "_" and each[:2] != "__"} - own, name


def test_no_class_name_has_two_meanings():
    nodes = [node for tree in TREES.values() for node in tree.body]
    names = [node.name for node in nodes if isinstance(node, ast.ClassDef)]
    assert len(names) == len(set(names))
    assert not {"Factor", "Path", "Series"} & set(names)


def test_kernels_depend_only_on_files_that_key_their_cache():
    keyed = {name for name, text in SOURCES.items() if "@kernel" in text or "@inlined" in text}
    for name in keyed:
        outside = {imported for module, imported in imports(name) if module not in keyed}
        for function in TREES[name].body:
            if {"kernel", "inlined"} & set(
                map(ast.unparse, getattr(function, "decorator_list", []))
            ):
                nodes = [node for statement in function.body for node in ast.walk(statement)]
                assert not outside & {node.id for node in nodes if isinstance(node, ast.Name)}, name
