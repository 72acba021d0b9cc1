"""Reading a table, and computing the factors of a formula from it."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning, FormulaicError
from formulaic.materializers import PandasMaterializer
from joblib import wrap_non_picklable_objects

from ..arrays import Array
from ..errors import DataError, listing
from .formulas import Expression, columns_hint
from .values import GAP_ADVICE, check_entries, describe_entry, read_numbers

MOST_COLUMNS = 500
Columns = Mapping[str, "pd.Series[Any]"]
_GAP_WORDS = {"", "na", "n/a", "#n/a", "nan", "null", "?", ".", "-"}
# Calls whose result would change if they could see the rows with gaps.
_NEEDS_GAPS = re.compile(
    r"\b([fb]fill|fillna|interpolate|nan_to_num|isnan|(is|not)(na|null)"
    r"|shift|lag|diff|pct_change|cum(sum|prod|min|max)|rolling|expanding|ewm)\("
)


class NotFinite(DataError):
    """A term cannot be computed from some row's values."""


def read_table(data: Any) -> pd.DataFrame:
    """Accept whatever narwhals or pandas converts. A mapping of single values is one row."""
    if isinstance(data, Mapping) and not any(map(pd.api.types.is_list_like, data.values())):
        data = [data]
    elif not isinstance(data, pd.DataFrame):
        data = nw.from_native(data, pass_through=True)
    if isinstance(data, nw.DataFrame | nw.LazyFrame):
        # Unlike to_pandas, this needs no pyarrow. An Enum keeps the order of its levels.
        columns: Any = data.lazy().collect().to_dict().items()
        enums = {name: x.dtype.categories for name, x in columns if x.dtype == nw.Enum}
        data = {name: x.to_numpy() for name, x in columns}
        data |= {name: pd.Categorical(data[name], levels) for name, levels in enums.items()}
    table = data if isinstance(data, pd.DataFrame) else pd.DataFrame(data)
    if table.empty:
        raise DataError("The table is empty.")
    return table if table.columns.inferred_type == "string" else table.rename(columns=str)


def read_column(table: pd.DataFrame, name: str, is_label: bool, is_code: bool) -> "pd.Series[Any]":
    """Copy a column as floats, booleans or a category. For code, text and dates stay as such."""
    column, what = table[name], f"Column {name!r}"
    if isinstance(column, pd.DataFrame):
        raise DataError(f"The table has {column.shape[1]} columns named {name!r}.")
    kind = pd.api.types.infer_dtype(column)
    is_text = kind in ("string", "mixed", "mixed-integer")
    if is_text and not is_label:
        _check_text(column, what)
    if is_label or kind == "categorical" or (is_text and not is_code):
        return _read_labels(column, what)
    if is_text or re.match("date|time|period|interval", kind):
        if not is_code:
            raise DataError(f"{name!r} holds no real numbers. Compute some, as I({name}.dt.year).")
        return column.astype(object) if is_text else column.infer_objects().copy()
    numbers = pd.Series(read_numbers(column, what), column.index, copy=False)
    return numbers.astype("boolean") if kind == "boolean" else numbers


def read_like(table: pd.DataFrame, name: str, first: "pd.Series[Any]") -> "pd.Series[Any]":
    """Read a column of other rows as the same kind as the ``first``, and with the same levels."""
    column, dtype, what = table[name], first.dtype, f"Column {name!r}"
    if dtype.kind in "fb":
        column = pd.Series(read_numbers(column, what), column.index, copy=False)
    if dtype.kind == "b" or isinstance(dtype, pd.CategoricalDtype):
        is_new = column.notna() & ~column.isin(first.dropna().unique().tolist())
        check_entries(column, is_new, what, "a level not seen in the fit.")
    return column if dtype.kind == "f" else column.astype(object).astype(dtype)


def _read_labels(column: "pd.Series[Any]", what: str) -> "pd.Series[Any]":
    labels = column.astype("category").cat.remove_unused_categories()
    levels: Any = labels.cat.categories
    if len(levels) > MOST_COLUMNS:
        raise DataError(f"{what} has {len(levels):,} levels, over {MOST_COLUMNS}. Leave it out.")
    is_blank = labels.isin([level for level in levels if not str(level).strip()])
    check_entries(labels, is_blank, what, f"which looks like a gap. {GAP_ADVICE}")
    # A gap elsewhere turns a column of codes into floats; its levels keep their names.
    is_whole = levels.dtype.kind == "f" and (levels == levels.round()).all()
    return labels.cat.rename_categories(levels.astype("int64")) if is_whole else labels


def _check_text(column: "pd.Series[Any]", what: str) -> None:
    """Refuse words that stand for gaps, and numbers that were read as text."""
    counts, or_labels = column.value_counts(), "If it holds labels, give it the dtype 'category'."
    words = counts.index.astype(str).str.strip().str.lower()
    is_gap = column.isin(counts.index[words.isin(_GAP_WORDS)])
    check_entries(column, is_gap, what, f"which looks like a gap. {GAP_ADVICE} {or_labels}")
    is_numeric = words.str.fullmatch(r"[<>$€£(]?\s*[-+−]?[\d.,'\s]*\d[.]?(e[-+]?\d+)?\s*[%€)]?")
    # Many different numbers are a measurement, even if most entries say "below the limit".
    if counts[is_numeric].sum() > counts.sum() / 2 or is_numeric.sum() > max(10, len(counts) / 2):
        read_numbers(column, what)
        raise DataError(f"{what} holds numbers as text. Convert it with pd.to_numeric. {or_labels}")


class Variable:
    """A factor of a formula, as formulaic computes it from the rows in which it is known.

    Attributes
    ----------
    sources : dict
        The table's columns that it reads.
    names : list of str
        Its own columns beside an intercept: one for a number, or a category's contrasts.
    values : array
        Those columns, with NaN in each row where a source has a gap.
    spans_constant : bool
        Whether it has one more column where the intercept is absent, as a category does.
    """

    def __init__(self, factor: Expression, table: pd.DataFrame, context: Mapping[str, Any]) -> None:
        self.factor, self.names, self._hint = factor, [factor.text], table.columns
        is_code, labels = factor.is_code, factor.labels
        self.sources = {x: read_column(table, x, x in labels, is_code) for x in factor.names}
        used = {name: context[name] for name in factor.outside if name in context}
        # Wrapped, a module or a local function can be pickled with the fit.
        self._context = wrap_non_picklable_objects(used)
        self._spec: Any = None
        self.is_boolean = not is_code and self.sources[factor.text].dtype.kind == "b"
        self.is_categorical = self.spans_constant = self.is_boolean
        self.values = self._evaluate(self.sources)

    def extend(self, new: Columns) -> Array:
        """Compute for new rows. Code sees them below the fitted rows, which must not change."""
        if not self.factor.is_code:
            return self._evaluate(new)
        both = {name: pd.concat([first, new[name]]) for name, first in self.sources.items()}
        before, after = np.split(self._evaluate(both, len(self.values)), [len(self.values)])
        if not np.allclose(before, self.values, 0, 1e-9 * np.nanmax(np.abs(self.values)), True):
            raise self._fault("depends on its whole column, new rows too. Use center() or scale()")
        return after

    def full_coding(self) -> tuple[list[str], Array]:
        """Name the columns that span the constant, and express them in it and in `names`."""
        if self.is_boolean:
            return [f"{self.factor.text}[{x}]" for x in (False, True)], np.array([[1, 0], [-1, 1]])
        is_known = ~np.isnan(self.values[:, 0])
        full = self._materialise(self.sources, is_known, f"0 + {self.factor.source}")[0]
        weights = np.linalg.lstsq(np.insert(self.values[is_known], 0, 1, 1), full.astype(float))[0]
        return list(full.model_spec.column_names), weights.round(12)

    def _evaluate(self, columns: Columns, skip: int = 0) -> Array:
        """Compute from some sources. The first fix any state, as the mean in ``center(x)``.

        A fault's position leaves out the first ``skip`` rows.
        """
        name, column = next(iter(columns.items()))
        if not self.factor.is_code and column.dtype.kind in "fb":
            return np.asarray(column.values.astype(float, copy=False))[:, None]
        is_known = ~np.any([each.isna() for each in columns.values()], axis=0)
        if not is_known.all() and self.factor.is_code and _NEEDS_GAPS.search(self.factor.text):
            raise self._fault(f"cannot see the gaps in {listing(columns)}. Use only known values")
        known = self._encode(columns, is_known) if is_known.any() else np.nan
        values = np.full((len(column), len(self.names)), np.nan)
        values[is_known] = known
        if (is_bad := (is_known & ~np.isfinite(values).all(axis=1))[skip:]).any():
            entry = describe_entry(column.iloc[skip:], int(is_bad.argmax()))
            raise self._fault(f"is not finite where {name!r} has {entry}. Change it", NotFinite)
        return values

    def _encode(self, columns: Columns, is_known: Any) -> Array:
        matrix, evaluated = self._materialise(columns, is_known, self._spec or self.factor.source)
        if self._spec is None:
            self._spec, self.names = matrix.model_spec, list(matrix.model_spec.column_names[1:])
            is_category = evaluated.metadata.kind.value == "categorical"
            self.is_boolean = not is_category and pd.api.types.is_bool_dtype(evaluated.values)
            self.is_categorical = self.is_boolean or is_category
            self.spans_constant = self.is_boolean or evaluated.metadata.spans_intercept
        return np.asarray(matrix, dtype=float)[:, 1:]

    def _materialise(self, columns: Columns, is_known: Any, spec: Any) -> tuple[Any, Any]:
        # Only known rows reach formulaic, so a gap can never become a level or a row of zeros.
        frame = pd.DataFrame({name: column.array[is_known] for name, column in columns.items()})
        frame = frame.astype({name: bool for name in frame if frame[name].dtype.kind == "b"})
        text, maker = self.factor.text, PandasMaterializer(frame, self._context.copy())
        strict = warnings.catch_warnings(action="error", category=DataMismatchWarning)
        try:
            with strict, np.errstate(all="ignore"):
                matrix = maker.get_model_matrix(spec, output="numpy", na_action="ignore")
        except DataMismatchWarning as mismatch:
            seen = str(mismatch).partition(". ")[0]
            raise DataError(f"{text!r} has a level not seen in the fit. {seen}.") from None
        except (FormulaicError, TypeError) as error:
            hint = f" {columns_hint(self._hint)}" if "NameError" in str(error) else ""
            raise DataError(f"{text!r} cannot be computed. {error}{hint}") from error
        return matrix, maker.factor_cache[text]

    def _fault(self, cause: str, kind: type[DataError] = DataError) -> DataError:
        return kind(f"{self.factor.text!r} {cause}, or add it to each table as a column.")
