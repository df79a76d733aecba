"""Write the manual's pages on the settings and the Python API, from the code's own docstrings."""

import ast
import inspect
import re
import textwrap
from importlib import import_module
from pathlib import Path

import decision_images
from experiment.study.settings import described_settings

REFERENCE = Path(__file__).parents[1] / "docs" / "reference"
SETTINGS = """\
# Settings

Settings go in the study's `study.toml`, under their section's name. All are optional, and
`decision-images init` writes a file that lists them. A misspelt or misplaced one is refused. Paths
start at the study's folder; write them with `/` on every system."""
API = """\
# Python API

Import every name on this page from `decision_images`. Warnings go to the logger of that name. Bad
input raises `InputError`, a `ValueError` whose message names the remedy."""
FIRST = ("Study", "fit", "load_stimulus_set", "StimulusSet")


def settings_page() -> str:
    lines = [SETTINGS]
    for section, settings in described_settings().items():
        lines += ["", f"## [{section}]", "", "| Setting | Default | Meaning |", "|---|---|---|"]
        for name, default, meaning in settings:
            shown = f"`{default}`" if len(default) < 45 else "English text"
            lines.append(f"| `{name}` | {shown} | {meaning} |")
    return "\n".join(lines) + "\n"


def api_page() -> str:
    parts = [API]
    for name in dict.fromkeys([*FIRST, *decision_images.__all__]):
        public = getattr(decision_images, name)
        module = ast.parse(inspect.getsource(import_module(public.__module__)))
        node = next(node for node in module.body if getattr(node, "name", "") == public.__name__)
        parts += described(node, name, "##")
    return "\n\n".join(filter(None, parts)) + "\n"


def described(node: ast.ClassDef | ast.FunctionDef, name: str, heading: str) -> list[str]:
    """The paragraphs on a function, or on a class with its fields and documented methods."""
    parts = [f"{heading} `{name}`", as_markdown(ast.get_docstring(node) or "")]
    if isinstance(node, ast.FunctionDef):
        if not any("property" in ast.unparse(each) for each in node.decorator_list):
            parts.insert(1, f"```python\n{signature(node, name)}\n```")
        return parts
    fields = [
        f"- `{field.target.id}`: {' '.join(text.value.value.split())}"
        for field, text in zip(node.body, node.body[1:], strict=False)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    ]
    parts.append("\n".join(fields))
    for method in node.body:
        if (
            isinstance(method, ast.FunctionDef)
            and method.name[0] != "_"
            and ast.get_docstring(method)
        ):
            parts += described(method, f"{name}.{method.name}", "###")
    return parts


def signature(function: ast.FunctionDef, name: str) -> str:
    """The call with its defaults. Types are left to the prose."""
    for argument in ast.walk(function.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    arguments = re.sub(r"^(self|cls)(, )?", "", ast.unparse(function.args))
    return textwrap.fill(f"{name}({arguments})", 96, subsequent_indent="    ")


def as_markdown(docstring: str) -> str:
    """Google style's `Args:` becomes a list, and its other sections become paragraphs."""

    def section(found: re.Match) -> str:
        items = re.split(r"\n(?=\S)", textwrap.dedent(found[2]).strip())
        items = [" ".join(item.split()) for item in items]
        if not found[1].endswith(("Args", "Attributes")):
            return f"**{found[1]}:** {' '.join(items)}\n"
        return "".join(re.sub(r"^(.+?): ", r"- `\1`: ", item) + "\n" for item in items)

    return re.sub(r"(?m)^([A-Z][\w ]+):\n((?: {4}.*\n?)+)", section, docstring).strip()


PAGES = {REFERENCE / "settings.md": settings_page, REFERENCE / "api.md": api_page}

if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), encoding="utf-8")
