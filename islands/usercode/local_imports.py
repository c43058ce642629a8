"""The modules beside a user's file that it imports."""

import ast
from collections.abc import Iterator
from pathlib import Path


def local_imports(file: Path) -> dict[str, bytes]:
    """Their sources by relative path, whether it imports them directly or through each other."""
    sources: dict[str, bytes] = {}
    root, waiting = file.parent, [file]
    for importer in waiting:
        for name in _imported(importer):
            is_package = (root / name / "__init__.py").is_file()
            for path in sorted((root / name).rglob("*.py")) if is_package else [root / f"{name}.py"]:
                if path.is_file() and (key := path.relative_to(root).as_posix()) not in sources:
                    sources[key] = path.read_bytes()
                    waiting.append(path)
    return sources


def _imported(file: Path) -> Iterator[str]:
    """Top-level names."""
    try:
        nodes = ast.walk(ast.parse(file.read_bytes()))
    except (OSError, SyntaxError):  # importing it will say so, if it is ever imported
        return
    for node in nodes:
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        else:
            names = [node.module] if isinstance(node, ast.ImportFrom) and node.module else []
        yield from (top for name in names if (top := name.partition(".")[0]) != "islands")
