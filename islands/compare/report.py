"""A comparison on the terminal, in files, and as one HTML page that needs nothing else."""

import base64
import re
import sys
from html import escape
from pathlib import Path

import rich.table
from rich.console import Console
from rich.text import Text

from ..display import printable
from ..operators.runtime.errors import InputError
from .comparison import Comparison
from .figures import draw_contest, draw_targets_reached
from .fronts import draw_fronts
from .tables import Table, contest_table, ranks_table, write_tables

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em; color: #222 }
table { border-collapse: collapse; margin: 1em 0 } img { max-width: 100% }
th, td { padding: .25em .7em; text-align: right; border-bottom: 1px solid #ddd; white-space: pre-line }
th:first-child, td:first-child { text-align: left } tbody tr:first-child { font-weight: bold }
"""
METHOD = (
    "Configurations are listed best first. The interval is the 95% interval of the median over seeds, or their range "
    "if they are fewer than six. Failed and infeasible runs count as the worst. Success is the share of runs "
    "that reach the "
    "target. The cost to target is all runs' spending until they reached it or ended, divided by the successes. "
    "The p-values are Mann-Whitney tests against the leader, corrected by the Benjamini-Hochberg method."
)


def report(comparison: Comparison, title: str, output: Path) -> list[Path]:
    """Show the tables, and write them and the figures. Returns the files."""
    try:
        output.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {output}: {error.strerror}. Set --output.") from None
    sections, stems = [], set[str]()
    for number, contest in enumerate(comparison.contests):
        stem = file_stem(contest.name)
        stems.add(stem := f"{stem}_{number}" if stem in stems else stem)
        drawn = [
            path
            for draw in (draw_contest, draw_fronts)
            for path in draw(contest, comparison.configurations, output / stem)
        ]
        sections.append((contest_table(contest), drawn))
    if len(sections) > 1:
        sections.append((ranks_table(comparison), draw_targets_reached(comparison, output / "targets_reached")))
    for table, _ in sections:
        _show(table)
    page = _page(title, comparison.notes, sections[-1:] + sections[:-1])
    (output / "report.html").write_text(page, encoding="utf-8")
    figures = [path.with_suffix(suffix) for _, paths in sections for path in paths for suffix in (".png", ".pdf")]
    return [output / "report.html", *write_tables(comparison, output), *figures]


def file_stem(name: str) -> str:
    return re.sub(r"[^\w.=-]+", "_", name)[:150]


def _show(table: Table) -> None:
    shown = rich.table.Table(title=Text(printable(table.title), "bold"), title_justify="left", box=None)
    for index, name in enumerate(table.header):
        shown.add_column(Text(printable(name)), justify="right" if index else "left", overflow="fold")
    for line in table.lines:
        shown.add_row(*(Text(printable(cell)) for cell in line))
    Console(width=None if sys.stdout.isatty() else 200).print(shown, "")


def _page(title: str, notes: list[str], sections: list[tuple[Table, list[Path]]]) -> str:
    def row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    parts = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>{escape(title)}</title><style>{STYLE}</style>'
    ]
    parts += [f"<h1>{escape(title)}</h1>", *(f"<p>{escape(note)}</p>" for note in notes)]
    for table, figures in sections:
        head, body = row("th", table.header), "".join(row("td", line) for line in table.lines)
        parts.append(f"<h2>{escape(table.title)}</h2><table><thead>{head}</thead><tbody>{body}</tbody></table>")
        for path in figures:
            picture = base64.b64encode(path.read_bytes()).decode()
            parts.append(f'<img alt="{escape(path.stem)}" src="data:image/png;base64,{picture}">')
    return "\n".join([*parts, f"<h2>Method</h2><p>{METHOD}</p></html>\n"])
