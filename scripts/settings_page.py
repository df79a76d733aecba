"""Write docs/settings.md from the settings' own docstrings."""

from pathlib import Path

from experiment.study.settings import described_settings

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
INTRODUCTION = """\
# Settings

Settings go in the study's `study.toml`, under their section's name. All are optional, and
`decision-images init` writes a file that lists them. A misspelt or misplaced one is refused. Paths
start at the study's folder; write them with `/` on every system.
"""


def page() -> str:
    lines = [INTRODUCTION.rstrip()]
    for section, settings in described_settings().items():
        lines += ["", f"## [{section}]", "", "| Setting | Default | Meaning |", "|---|---|---|"]
        for name, default, meaning in settings:
            shown = f"`{default}`" if len(default) < 45 else "English text"
            lines.append(f"| `{name}` | {shown} | {meaning} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
