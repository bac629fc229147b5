"""The giving of roles to columns, with the decisions and the doubts that go with it."""

from typing import Any

from covey.decisions import Decision
from covey.mentions import mention
from covey.options import NONE, Options
from covey.tables.names import listed, match_name
from covey.tables.vocabulary import called
from covey.transactions.known_exports import KnownExport
from covey.transactions.log_roles import Doubt
from covey.transactions.scoring import Scorer

_OF_AMOUNT = ("amount_per", "discount", "discount_as", "refund")


class Casting:
    """Gives each role to the column that the user names, or a known export, or else the scorer."""

    def __init__(self, scorer: Scorer, export: KnownExport | None, asked: Options) -> None:
        self.scorer, self.table, self.export, self.asked = scorer, scorer.table, export, asked
        self.known_roles = self._known_roles()
        self.options = asked.with_defaults(self._export_options())
        self.decisions: list[Decision] = []
        self.doubts: list[Doubt] = []
        if export:
            self.decisions.append(
                Decision(f"Read the log as {export.name}", "it has their columns")
            )

    def named(self, role: str, name: str) -> str | None:
        """Return the column that the user named, or None if they said 'none'."""
        declined = name.lower() == NONE and not match_name(name, self.table.columns)
        return None if declined else self.table.find(name, role)

    def known(self, patterns: list[str]) -> list[str]:
        """Return the columns that a known export's patterns match, in the patterns' order."""
        return [name for pattern in patterns for name in called(self.table.columns, pattern)]

    def exported(self, role: str) -> list[str]:
        """Return a known export's columns for a role. Deductions go only with its own amount."""
        amount = self.scorer.taken.get("amount")
        if role in ("refund", "discount") and amount not in self.exported("amount"):
            return []
        return self.known(self.known_roles.get(role, []))

    def exported_with_values(self, role: str) -> list[str]:
        """Return the first of a known export's columns for a role that is free and filled."""
        free = [name for name in self.exported(role) if name in self.scorer.free]
        return list(filter(self.scorer.ever_filled, free))[:1]

    def cast(self, role: str, by_values: bool = True) -> str | None:
        """Return the role's column, finding it unless the user has named it or said 'none'."""
        scorer = self.scorer
        if getattr(self.options, role) is not None:
            return scorer.taken.get(role)
        found = self.exported_with_values(role)
        if not (found := found or scorer.best(role, by_values)):
            return None
        if len(found) > 1:
            text = f"The columns {listed(found)} could each be the {role}. Which is it?"
            self.doubts.append(Doubt(text, {f"It is {name!r}": {role: name} for name in found}))
        return self.take(role, found[0])

    def take(self, role: str, column: str, reason: str | None = None) -> str:
        """Give a role to a column, and say why."""
        named = not reason and column in (*self.exported(role), *self.scorer.name_points(role))
        reason = reason or ("its name says so" if named else "no name says so, but its values fit")
        choice = f"Took {column!r} as the {role}"
        self.decisions.append(Decision(choice, reason, mention(role), routine=named))
        self.scorer.taken[role] = column
        return column

    def _known_roles(self) -> dict[str, list[str]]:
        export, asked = self.export, self.asked
        if export is None:
            return {}
        if not export.converted or asked.currency or not self.known(export.converted["amount"]):
            return export.roles
        found = {
            str(code).lower()
            for part in self.table.parts
            for name in called(part.columns, "currency")
            for cells in part.scan(name)
            for code in cells.drop_nulls().unique()
        }
        return export.roles | export.converted if len(found) > 1 else export.roles

    def _export_options(self) -> dict[str, Any]:
        """Return the known export's options. Those about its amount go only with that column."""
        if self.export is None:
            return {}
        named = self.asked.amount or self.asked.price
        if named is None or match_name(named, self.exported("amount")):
            return self.export.options
        return {name: each for name, each in self.export.options.items() if name not in _OF_AMOUNT}
