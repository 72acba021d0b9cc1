"""A report that reads well as text and in a notebook."""

from dataclasses import dataclass
from html import escape
from textwrap import fill
from typing import Any

import pandas as pd

MAR_NOTE = (
    "Gaps are assumed missing at random (MAR): whether a value is missing may depend on what was "
    "observed, but not on the value itself. The data cannot check this."
)


@dataclass(frozen=True, repr=False)
class Summary:
    """A title, some facts, a table and notes. Print it, or leave it last in a notebook cell."""

    title: str
    facts: dict[str, str]
    table: pd.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        width = max(map(len, self.facts))
        facts = "\n".join(f"{name:<{width}}  {fact}" for name, fact in self.facts.items())
        table = self.table.to_string(formatters=self._formatters())
        notes = "\n".join(fill(note, 88) for note in self.notes)
        return "\n\n".join([self.title, facts, table, notes])

    def _repr_html_(self) -> str:
        facts = "<br>".join(f"<b>{escape(k)}:</b> {escape(v)}" for k, v in self.facts.items())
        # The index's name goes in the corner, where it needs no header row of its own.
        shown = self.table.rename_axis(None).rename_axis(self.table.index.names, axis=1)
        table = shown.to_html(formatters=self._formatters(), border=0)
        notes = "".join(f"<p><small>{escape(note)}</small></p>" for note in self.notes)
        # The classes keep MathJax away from a dollar sign in a column's name.
        return (
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<p><b>{escape(self.title)}</b></p><p>{facts}</p>{table}<br>{notes}</div>"
        )

    def _formatters(self) -> list[Any]:
        """Show scores to fixed places, and estimates, whose unit is the user's, to five digits."""
        usual = "{:.3f}" if "weight" in self.table else "{:.5g}"
        styles = [{"fmi": "{:.2f}", "mc_error": "{:.1g}"}.get(n, usual) for n in self.table.columns]
        kinds = [dtype.kind for dtype in self.table.dtypes]
        return [s.format if kind == "f" else str for s, kind in zip(styles, kinds, strict=True)]
