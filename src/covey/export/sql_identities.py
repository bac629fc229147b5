"""Who bought, in SQL. It follows `transactions/identities.py`."""

from collections.abc import Iterator

from covey.export.sql_text import (
    DIGITS,
    cell_text,
    first_true,
    is_made_of,
    select,
    text_list,
    text_literal,
    unless_missing,
)
from covey.tables.vocabulary import phrases, section
from covey.transactions.saved_rules import SavedRules


def id_cells(customer: str, rules: SavedRules) -> dict[str, str]:
    """Return the text of each cell that says who bought, under the name that later steps use."""
    cells = {"who": cell_text(customer)}
    if rules.first_name:
        first, last = (f"COALESCE({cell_text(name)}, '')" for name in (rules.first_name, customer))
        cells["who"] = f"TRIM({first} || ' ' || {last})"
    if rules.recipient:
        cells["recipient"] = cell_text(rules.recipient)
    return cells | {f"contact{at}": cell_text(name) for at, name in enumerate(rules.fallback)}


def identity_steps(rules: SavedRules, rows: str) -> Iterator[tuple[str, str]]:
    """Yield the steps that end in `covey_named`: the rows, with their customer's `spelling`."""
    written = first_true([("gross < 0", "recipient")], "who") if rules.recipient else "who"
    known = _unless_guest(written, rules.guests)
    if not rules.fallback:
        yield "covey_named", select({"spelling": known}, rows, "*")
        return
    places = range(len(rules.fallback))
    contacts = {f"tidy{at}": _as_contact(f"contact{at}") for at in places}
    yield "covey_contacts", select({"known": known, **contacts}, rows, "*")
    # A row with no id takes the one that goes with its address elsewhere, or else that address.
    pairs = " UNION ".join(
        f"SELECT {name} AS contact, known FROM covey_contacts" for name in contacts
    )
    sole = f"({pairs}) AS pairs GROUP BY contact HAVING COUNT(DISTINCT LOWER(known)) = 1"
    yield "covey_owners", select({"owner_id": "MAX(known)"}, sole, "contact")
    joined = "covey_contacts" + "".join(
        f"\n  LEFT JOIN covey_owners AS owners{at} ON owners{at}.contact = tidy{at}"
        for at in places
    )
    choices = ", ".join(["known", *(f"owners{at}.owner_id" for at in places), *contacts])
    yield "covey_named", select({"spelling": f"COALESCE({choices})"}, joined, "covey_contacts.*")


def customer_key(id_: str, match_ids: str | None) -> str:
    """Return what all spellings of one customer share."""
    folds = f"{id_} LIKE '%@%' OR {id_} LIKE '% %'"
    if match_ids == "exact":
        return first_true([(folds, f"LOWER({id_})")], id_)
    titled = f"UPPER(SUBSTR({id_}, 1, 1)) || LOWER(SUBSTR({id_}, 2))"
    folds = "TRUE" if match_ids else f"{folds} OR {id_} IN (UPPER({id_}), {titled})"
    number = is_made_of(id_, DIGITS), f"LTRIM({id_}, '0')"
    return first_true([number, (folds, f"LOWER({id_})")], id_)


def as_id(text: str) -> str:
    """Return the id, in which 17850.0 is 17850, and words have one plain space between them."""
    bare = f"RTRIM({text}, '0')"
    is_float = f"{text} LIKE '%0' AND LTRIM({bare}, '-{DIGITS}') = '.'"
    spaced = f"REPLACE(REPLACE({text}, '\xa0', ' '), '  ', ' ')"
    return unless_missing(text, f"CASE WHEN {is_float} THEN RTRIM({bare}, '.') ELSE {spaced} END")


def _unless_guest(id_: str, guests: tuple[str, ...] = ()) -> str:
    words = f"REPLACE(REPLACE(LOWER({id_}), '-', ' '), '_', ' ')"
    test = f"TRIM({words}, '()') NOT IN {text_list(phrases(section('cells')['nobody']))}"
    test += f" AND {id_} NOT IN {text_list(guests)}" if guests else ""
    return f"CASE WHEN {test} THEN {id_} END"


def _as_contact(text: str) -> str:
    """Return an address in small letters, or a telephone number without its punctuation."""
    digits = text
    for mark in " ().'-":
        digits = f"REPLACE({digits}, {text_literal(mark)}, '')"
    is_number = f"{digits} <> '' AND {is_made_of(digits, DIGITS + '+')}"
    cases = [(is_number, digits), (f"{text} LIKE '%@%'", f"LOWER({text})")]
    return first_true(cases, _unless_guest(text))
