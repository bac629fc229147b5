"""One scorer for every role: points for a column's name, and for what its first values show.

A name's points come from its rank in the vocabulary. The values then rule the column out, or add
or take away a little. A column with no telling name can win a role by its values alone.
"""

from collections.abc import Callable
from functools import cache, cached_property
from itertools import product

import polars as pl

from covey.tables import Table, name_key
from covey.tables.cells import as_ids
from covey.tables.column_types import holds_dates
from covey.tables.numbers import rough_numbers
from covey.tables.vocabulary import base_key, called, section, spells
from covey.transactions.log_roles import is_named, named_as
from covey.transactions.reckoning import is_far_below, is_product

NAMED, HINTED = 20.0, 10.0  # The points for the lowest rank of names, and for a hint
FEW_VALUES = 12  # No more than this are categories, unless they look like ids
FEW_REPEATS = 0.03  # A list of customers has about this share of namesakes and shared addresses

_TIE_BREAK = 0.25  # Less than the one point between two ranks
_LAST_RESORT = -15.0  # Puts a name below every hint, yet above the columns with no name
_BELOW_INVOICED = 2.5  # Puts even a total that was paid below a plain amount that was invoiced
_BELOW_DISCOUNTED = 1.5  # Puts a gross amount below the net one, which is a rank lower
_MOST_WITH_EXTRAS = 1.5  # Times the goods' price, once tax and delivery are added
_COLUMNS_TRIED, _ROWS_TRIED = 15, 500
_ID = r"@|^\p{L}+[-_ #]?\d+$|^[0-9a-f-]{16,}$"
_ORDER_NUMBER = r"^#\w*\d|^(?:ch|py|pi|in|txn)_|^(?i:ord|inv)"
_FRACTION = r"^\W*\d+[.,]\d+\W*$"

# Takes a column and its name's points. Returns the points for its values, or None to rule it out.
Evidence = Callable[[str, float], float | None]


class Scorer:
    """Scores the columns of one table, and keeps track of those that have a role."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.taken: dict[str, str] = {}  # The column of each role
        self.ids: Callable[[str], pl.Series] = cache(lambda name: as_ids(table.sample[name]))
        self.numbers: Callable[[str], pl.Series] = cache(
            lambda name: rough_numbers(table.sample[name])
        )
        self._evidence: dict[str, Evidence] = {
            "customer": self._as_customer,
            "date": self._as_date,
            "order": self._as_order,
            "amount": self._as_amount,
            "quantity": self._as_factor,
            "price": self._as_price,
            "refund": self._as_refund,
            "discount": self._as_deduction,
        }

    @property
    def free(self) -> list[str]:
        barred = {*self.taken.values(), *self.table.descriptive}
        return [name for name in self.table.columns if name not in barred]

    def best(self, role: str, by_values: bool = True) -> list[str]:
        """Return the free columns that score highest for a role. There are several in a tie."""
        scores = self._scores(role, self.name_points(role))
        if not scores and by_values:
            scores = self._scores(role, dict.fromkeys(self._unnamed(role), 0.0))
        for score in sorted(set(scores.values()), reverse=True):
            tied = [name for name in scores if scores[name] == score]
            if filled := list(filter(self.ever_filled, tied)):
                return filled
        return []

    def candidates(self, role: str) -> list[str]:
        """Return the filled columns whose names speak for a role, and whose values allow it."""
        return list(filter(self.filled, self._scores(role, self.name_points(role))))

    def name_points(self, role: str) -> dict[str, float]:
        """Return the points of each free column whose name speaks for the role."""
        words, headers = section("roles")[role], self.table.columns
        points: dict[str, float] = {}
        for pattern in words.get("hints", []):
            points |= dict.fromkeys(called(headers, pattern), HINTED)
        for name in self._barred(role):
            points.pop(name, None)
        for rank, pattern in enumerate(reversed(words["names"])):
            points |= dict.fromkeys(called(headers, pattern), NAMED + rank)
        return {name: points[name] for name in self.free if name in points}

    def filled(self, name: str) -> float:
        return self.ids(name).count() / max(self.table.sample.height, 1)

    def ever_filled(self, name: str) -> bool:
        """Return whether any row has a value. A column may come into use late in a log."""
        parts = [part for part in self.table.parts if name in part.columns]
        pieces = (cells for part in parts for cells in part.scan(name))
        return self.filled(name) > 0 or any(as_ids(cells).count() for cells in pieces)

    def is_numeric(self, name: str) -> bool:
        if self.table.sample[name].dtype in (pl.Date, pl.Datetime, pl.Boolean):
            return False
        return self.numbers(name).count() > 0.5 * self.ids(name).count()

    def is_flag(self, name: str) -> bool:
        values = self.ids(name).drop_nulls().unique()
        pattern = section("cells")["yes_or_no"]
        return len(values) <= FEW_VALUES and all(spells(value, pattern) for value in values)

    def tells_apart(self, name: str) -> bool:
        """Return whether values identify people. 'Member' may hold yes or no, 'Account' a kind."""
        values = self.ids(name).drop_nulls().unique()
        if len(values) > FEW_VALUES or is_named(name, "identifier"):
            return len(values) > 1
        personal = is_named(name, "person") or is_named(name, "last_name")
        return not self.is_flag(name) and (personal or values.str.contains(r"\d|@").all())

    def holds_ids(self, name: str) -> bool:
        """Return whether a column has many codes, addresses or numbers, unlike a category."""
        ids = self.ids(name).drop_nulls()
        numbered = name.startswith("column_") or is_named(name, "identifier")
        invoiced = name_key(name) == "name" and max(self._order_points(), default=0) >= NAMED
        many = FEW_VALUES < ids.n_unique() < (1 - FEW_REPEATS) * len(ids)
        return many and (numbered or invoiced or ids.str.contains(_ID).all())

    def _order_points(self) -> list[float]:
        return [NAMED] if "order" in self.taken else list(self.name_points("order").values())

    def _scores(self, role: str, names: dict[str, float]) -> dict[str, float]:
        scores = {}
        for name, points in names.items():
            if points and not self.filled(name):
                scores[name] = points + _LAST_RESORT
            elif (more := self._evidence[role](name, points)) is not None:
                # 'Amount' goes before its copies, such as 'Amount in cents' and 'Amount EUR'.
                is_plain = points and name_key(name) == base_key(name)
                scores[name] = points + more + (_TIE_BREAK / 2 if is_plain else 0)
        return {name: score for name, score in scores.items() if score > 0}

    def _barred(self, role: str) -> list[str]:
        unless = section("roles")[role].get("unless")
        return called(self.table.columns, unless) if unless else []

    def _unnamed(self, role: str) -> list[str]:
        """Return the free columns whose names neither speak for another role nor against this."""
        spoken_for = set(self._barred(role))
        for other in section("roles"):
            points = self.name_points(other)
            spoken_for |= {name for name in points if points[name] >= NAMED}
        return [name for name in self.free if name not in spoken_for]

    def _as_customer(self, name: str, points: float) -> float | None:
        if not points:
            return self._as_returning(name)
        is_own = is_named(name, "perhaps_staff") and not self.tells_apart(name)
        if is_own or self._serves_many_people(name):
            return None
        fullest = max(map(self.filled, named_as(self.table.columns, "person")), default=0)
        return 0 if self.tells_apart(name) and self.filled(name) > 0.4 * fullest else _LAST_RESORT

    def _serves_many_people(self, name: str) -> bool:
        """Return whether a column holds cashiers or the shop's accounts, which customers share."""
        if not is_named(name, "perhaps_staff"):
            return False
        count = self.ids(name).n_unique()
        people = named_as(self.free, "person")
        if count <= FEW_VALUES:  # A bare 'name' may be a product's, which real customers share too.
            people += called(self.free, "name")
        for other in set(people) - {name}:
            many = self.ids(other).n_unique()
            if 5 * count < many and self.table.sample.select(name, other).n_unique() > 1.2 * many:
                return True
        return False

    def _as_returning(self, name: str) -> float | None:
        """Score codes that come back on another date, which an order's number never does."""
        ids, date = self.ids(name).drop_nulls(), self.taken.get("date")
        unworded = name.startswith("column_") or name_key(name) == "name"
        coded = unworded or ids.str.contains(r"\d|@").all()
        if not (date and coded and 1 < ids.n_unique() < len(ids)):
            return None
        visits = self.table.sample.select(name, date).drop_nulls()
        returns = visits[date].n_unique() == 1 or visits.n_unique() > visits[name].n_unique()
        if not returns or ids.str.contains(_FRACTION).any():
            return None
        return 2 if self.holds_ids(name) else 1

    def _as_date(self, name: str, points: float) -> float | None:
        cells, table = self.table.sample[name], self.table
        first = as_ids(cells.drop_nulls().head(_ROWS_TRIED))
        compact = first.str.contains(r"^(19|20)\d\d[01]\d[0-3]\d$").all()
        numbered = bool(points) or (compact and not cells.dtype.is_float())
        if not holds_dates(cells, table.options, numbered, table.saved):
            return None
        fullest = max(map(self.filled, self.name_points("date")), default=0)
        if is_named(name, "paid_stamp") and self.filled(name) < fullest:
            return _LAST_RESORT  # It would lose the sales that are not paid yet.
        # Shops that export both local time and UTC mean the local day.
        return 1 - _TIE_BREAK if name_key(name).endswith(("utc", "gmt")) else 1

    def _as_order(self, name: str, points: float) -> float | None:
        if not points:
            return 1 if is_named(name, "identifier") and self._groups_lines(name) else None
        ids = self.ids(name).drop_nulls()
        if ids.str.contains(_FRACTION).any() or not ids.str.contains(r"\d").any():
            return None
        if points < NAMED:
            if ids.str.contains(_ORDER_NUMBER).all():
                return NAMED - HINTED + 2.5  # Just below a name that says "order"
            # A plain id is the order's where each row has a total and no product.
            is_key = name_key(name) == "id" and ids.n_unique() == self.table.sample.height
            headers = self.table.columns
            whole = named_as(headers, "total") and not named_as(headers, "item")
            return 0 if is_key and whole else None
        if ids.n_unique() < min(len(ids) / 200, 50):
            return None
        if self.filled(name) < 0.2:
            return _LAST_RESORT if points >= NAMED + 3 else None
        return _TIE_BREAK * ids.n_unique() / len(ids)

    def _groups_lines(self, name: str) -> bool:
        """Return whether an id comes back, but only ever with the same customer and date."""
        customer, date = self.taken.get("customer"), self.taken.get("date")
        if not (customer and date) or self.filled(name) < 1:
            return False
        sample, count = self.table.sample, self.ids(name).n_unique()
        repeats = count < (1 - FEW_REPEATS) * sample.height
        return repeats and count == sample.select(name, customer, date).n_unique()

    def _as_factor(self, name: str, points: float) -> float | None:
        return 0 if points and self.is_numeric(name) else None

    def _as_price(self, name: str, points: float) -> float | None:
        is_discount = called([name], section("roles")["discount"]["names"][0])  # As 'Giảm giá' is
        if is_discount or self._as_factor(name, points) is None:
            return None
        return _LAST_RESORT if len(self.name_points("price")) > 1 and self._is_product(name) else 0

    def _as_deduction(self, name: str, points: float) -> float | None:
        if self.is_flag(name):  # Zeros alone may begin a column of sums, or one of yes and no.
            values = rough_numbers(self.table.spread([name])[name].unique())
            if set(values.drop_nulls()) - {0} == {1}:
                return None
        return self._as_factor(name, points)

    def _as_refund(self, name: str, points: float) -> float | None:
        if self._as_deduction(name, points) is None:
            return None
        spend = self.taken.get("amount", "")
        alike = _qualifiers(name) == _qualifiers(spend)
        return _TIE_BREAK if alike else 0

    def _as_amount(self, name: str, points: float) -> float | None:
        priced = "price" in self.factors
        if not self.is_numeric(name) or (self.is_flag(name) and points < NAMED + 3):
            # Cells that cannot be read must not hide the amount: reading them will name the first.
            return _LAST_RESORT if points >= NAMED + 3 and not priced else None
        if is_named(name, "unit_price") or self._is_lifetime_total(name):
            return None
        if points >= NAMED:
            return (_TIE_BREAK if self._is_product(name) else 0) - self._shortfall(name)
        if priced and is_far_below(self.numbers(name), self.numbers(self.factors["price"])):
            return None
        if len(self.factors) == 2:
            # A vague sum is the customer's if it is the goods and a little more, such as delivery.
            quantities, prices = map(self.numbers, self.factors.values())
            goods = float((quantities * prices).sum())
            covers = goods < self.numbers(name).sum() <= _MOST_WITH_EXTRAS * goods
            return 0 if points and covers else None
        if self._is_product(name):
            return 2
        written = self.table.sample[name].cast(pl.String).str.contains(r"\d[.,]\d\d\b|\p{Sc}").any()
        unnumbered = not is_named(name, "identifier")
        if points or (not priced and unnumbered and (written or name.startswith("column_"))):
            return 1
        return None

    def _shortfall(self, name: str) -> float:
        """Return the points that a named amount loses for being other than the whole sale."""
        if is_named(name, "paid_so_far") and named_as(self.table.columns, "ledger"):
            return _BELOW_INVOICED  # An invoice is a sale, paid or not.
        if is_named(name, "before_discount") and self.best("discount", by_values=False):
            return _BELOW_DISCOUNTED
        return _TIE_BREAK / 4 if is_named(name, "before_tax") else 0

    @cached_property
    def factors(self) -> dict[str, str]:
        """The likeliest columns for the quantity and the price, where there are any."""
        found = {role: self.best(role, by_values=False) for role in ("quantity", "price")}
        return {role: names[0] for role, names in found.items() if names}

    def _is_product(self, name: str) -> bool:
        """Return whether a column is a count times a price, whatever the three are called."""
        totals = self.numbers(name).head(_ROWS_TRIED)
        others = {other: values for other, values in self._numeric.items() if other != name}
        counts = [other for other, n in others.items() if (n == n.floor()).all() and (n > 1).any()]
        for count, price in product(counts, others):
            if count != price and is_product(totals, others[count], others[price]):
                return not totals.equals(others[price])
        return False

    @cached_property
    def _numeric(self) -> dict[str, pl.Series]:
        first = self.table.sample.select(self.free[:_COLUMNS_TRIED]).head(_ROWS_TRIED)
        numbers = {cells.name: rough_numbers(cells) for cells in first if cells.dtype != pl.Date}
        return {name: values for name, values in numbers.items() if values.count()}

    def _is_lifetime_total(self, name: str) -> bool:
        """Return whether a 'total spent' stays the same while a customer's other money varies."""
        if not is_named(name, "lifetime") or "customer" not in self.taken:
            return False
        who = self.ids(self.taken["customer"])

        def varies(column: str) -> bool:
            own = pl.DataFrame({"who": who, "money": self.numbers(column)}).drop_nulls()
            return own.n_unique() > 1.1 * own["who"].n_unique()

        others = [*self.name_points("amount"), *self.name_points("price")]
        return who.n_unique() > FEW_VALUES and not varies(name) and any(map(varies, others))


def _qualifiers(header: str) -> tuple[bool, str]:
    """Return whether a column of money is a converted one, and the unit in its name."""
    key = name_key(header)
    return key.startswith("converted"), key.removeprefix(base_key(header))
