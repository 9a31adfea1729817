"""Numbers with a currency, a unit or a label: $6,995.00, 70 kg, 1.2M, sensor 118."""

# ruff: noqa: RUF001
from dataclasses import dataclass
from typing import Self

import pandas as pd

CURRENCY = r"[A-Z]{0,3}[$€£¥₹₩₽₺₪₫฿₦₱]|[A-Z]{3}(?=\s)|(?:Rs|Rp|kr|Fr)\.?"
AMOUNT = (
    rf"^[<>~≈]?\s*(?P<sign>[-−(]|\+)?(?:(?P<currency>{CURRENCY})|(?P<label>[^\W\d]{{2,}}[ _#]+))?\s*"
    r"(?P<inner_sign>[-−])?(?P<number>\d(?:[\d.,'’]|\s(?=\d{3}\b))*|\.\d+)\+?"
    r"(?P<space>\s*)(?P<unit>(?:[^\W\d_]|[%‰°$€£¥₹₩₽/])(?:[^\d,;|]{0,14}[^\d\s,;|)])?[23]?)?\)?$"
)
FITTING_SHARE = 0.9  # of the different cells, beside a few words such as "unknown"
FEW_WORDS = 3
LEAST_NUMBERS = 5
LEAST_LABELLED_NUMBERS = 20  # "type 1" to "type 9" are levels, and no more
MOST_UNITS = 6

# A column whose units are all in one family is brought to that family's base.
FAMILIES: list[dict[str, float]] = [
    {"": 1, "k": 1e3, "thousand": 1e3, "m": 1e6, "mn": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9}
    | {"billion": 1e9, "lakh": 1e5, "lac": 1e5, "cr": 1e7, "crore": 1e7, "万": 1e4, "亿": 1e8},
    {"mg": 1e-6, "g": 1e-3, "kg": 1, "t": 1e3, "oz": 0.028349523, "lb": 0.45359237},
    {"mm": 1e-3, "cm": 0.01, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344, "mile": 1609.344},
    {"ml": 1e-3, "cl": 0.01, "l": 1},
    {"b": 1e-6, "kb": 1e-3, "mb": 1, "gb": 1e3, "tb": 1e6},
]


@dataclass(frozen=True)
class Amounts:
    """How one column writes its amounts."""

    decimal_comma: bool
    factors: dict[str, float]  # by unit; empty if the units stay as they are
    shows_unit: bool

    @classmethod
    def of(cls, cells: pd.Series) -> Self | None:
        """None unless nearly all of `cells` are amounts, in a few units."""
        different = cells.drop_duplicates()
        parts = _parts(different).dropna(subset="number")
        misfits = len(different) - len(parts)
        is_mostly = misfits <= (1 - FITTING_SHARE) * len(different) or misfits <= min(
            FEW_WORDS, len(parts) / 4
        )
        if not is_mostly or parts["number"].nunique() < LEAST_NUMBERS:
            return None
        units = set(parts["unit"])
        factors = next((family for family in FAMILIES if len(units) > 1 and units <= set(family)), {})
        if not _are_measures(parts, is_scaled=bool(factors)):
            return None
        return cls(
            decimal_comma=_has_decimal_comma(parts),
            factors=factors,
            shows_unit=parts["currency"].nunique() > 1 or (len(units) > 1 and not factors),
        )

    def read(self, cells: pd.Series) -> pd.DataFrame:
        parts = _parts(cells)
        digits = parts["number"].str.replace(r"[^\d,]" if self.decimal_comma else r"[^\d.]", "", regex=True)
        amounts = pd.to_numeric(digits.str.replace(",", "."), errors="coerce").astype(float)
        amounts = amounts.mask(parts["sign"].isin(list("-−(")) | parts["inner_sign"].notna(), -amounts)
        if self.factors:
            amounts *= parts["unit"].map(self.factors).astype(float)
        made = pd.DataFrame({"amount": amounts})
        if self.shows_unit:
            made["unit"] = (parts["currency"].fillna("") + parts["unit"]).where(amounts.notna())
        return made


def _parts(cells: pd.Series) -> pd.DataFrame:
    parts = cells.astype(object).str.extract(AMOUNT).astype("str")
    unit = parts["unit"].fillna("").str.casefold()
    return parts.assign(unit=unit.where(unit.str.len() < 3, unit.str.removesuffix("s")))


def _are_measures(parts: pd.DataFrame, is_scaled: bool) -> bool:
    """As opposed to codes, such as the seats 12A and 14C, or the streets 12 High St and 3 Mill Rd."""
    if parts["label"].notna().any():
        is_one_label = parts["label"].notna().all() and parts["label"].nunique() == 1
        return is_one_label and parts["number"].nunique() >= LEAST_LABELLED_NUMBERS
    units = parts["unit"]
    if units.nunique() > MOST_UNITS or parts["currency"].nunique() > MOST_UNITS:
        return False
    if parts["currency"].notna().mean() > 0.5 or is_scaled:
        return True
    letters = units[(units.str.len() == 1) & (parts["space"].fillna("") == "") & units.str.isalpha()]
    return (units != "").mean() > 0.5 and letters.nunique() <= 1


def _has_decimal_comma(parts: pd.DataFrame) -> bool:
    numbers = parts["number"]
    comma = numbers.str.contains(r",(?:\d{1,2}|\d{4,})$|\..*,|\..*\.|^0,").sum()
    point = numbers.str.contains(r"\.(?:\d{1,2}|\d{4,})$|,.*\.|,.*,|^0?\.").sum()
    if comma or point:
        return bool(comma > point)
    # Only 1.234 or 1,234 is left. Money has no three decimals.
    is_money = parts["currency"].notna() | parts["unit"].str.fullmatch("[$€£¥₹₩₽]")
    return bool(is_money.any() and numbers.str.contains(".", regex=False).any())
