"""What a table's header says about its column."""

import re

from covey.tables import name_words

_THINGS = (
    "account|acct|card|case|client|cliente|contact|contract|cust|customer|employee|household|"
    "invoice|item|khach hang|klant|kunde|kunden|loyalty|member|order|patient|person|policy|"
    "product|record|respondent|row|serial|store|student|subscriber|ticket|transaction|user|visitor"
)
_NUMBERED = "code|id|key|no|nr|num|number|nummer|ref"

_IDENTIFIER = re.compile(
    r"(^| )(id|ids|identifier|uuid|guid|uid|sku|ssn|iban|isbn|ean|upc|barcode|"
    r"zip|zipcode|postcode|plz|postleitzahl|cep|pincode)( ?\d+)?$|^id "
    rf"|(^| )({_THINGS}) ?({_NUMBERED})$|^(ma|codigo|numero|code) (de |du )?({_THINGS}|kh)$"
    r"|(^| )(zip|post|postal|pin) code$|^(code|codigo) postal$"
    r"|(番号|编号|번호|コード|(?<![a-z])id)$"
)
_THING = re.compile(rf"^({_THINGS}|code|no|nr|ref|reference)$")
_LABEL = re.compile(
    r"(^| )(address|code|e ?mail|fax|(first|last|full|user|sur)?name|(tele)?phone|mobile|tel|"
    r"postal|ref|reference|url)( no| number)?$"
)
_PERSONAL = re.compile(
    r"(^| )((first|given|middle|last|family|full) ?name|surname|forename|vorname|nachname|prenom|"
    r"street( name| address)?|strasse|address( line)? ?\d)$"
)
_SUBJECT = re.compile(rf"(^| )({_THINGS})")
_ROW_NUMBER = re.compile(r"^(|unnamed( \d+)?|index|idx|level 0|row|line|no|nr|s no|sr no|stt)$")
_COMMENT = re.compile(
    r"(^| )(comments?|notes?|remarks?|memo|description|feedback|message|free text|review text|"
    r"comentarios?|commentaires?|kommentar|bemerkung(en)?|ghi chu|備考|备注|비고)( text| \d+)?$"
    r"|^(is there )?anything else|(^| )please (specify|explain|describe|elaborate)( |$)"
)
_CODE = re.compile(
    r"(^| )(branch|category|channel|city|class|cluster|code|country|department|gender|group|kind|"
    r"occupation|province|region|segment|sex|state|status|store|type|zone)$"
)
_MEASURE = re.compile(
    r"(^| )(age|amount|balance|cost|count|days?|hours?|income|months?|population|price|revenue|"
    r"salary|sales|score|spend|time|timestamp|total|value|weeks?|years?|[xyz])( |$)"
)


def _words(header: str) -> str:
    """`CustomerID`, `customer_id` and `Customer-Id` all become `customer id`."""
    return " ".join(name_words(header))


def names_identifier(header: str) -> bool:
    """`CUST_ID`, `Account No`: an identifier even where its values repeat."""
    return bool(_IDENTIFIER.search(_words(header)))


def names_person(header: str) -> bool:
    """`First Name`, `Street`: however often its text repeats, it must stay out of a model."""
    return bool(_PERSONAL.search(_words(header)))


def rank_as_id(header: str) -> int:
    """`CustomerKey` is a better id than `SSN`, and that a better one than `Phone`."""
    return 2 if not names_identifier(header) else 0 if _SUBJECT.search(_words(header)) else 1


def names_label(header: str) -> bool:
    """`Phone`, `Email`: an identifier, unless it holds a count, an amount, or a yes or no."""
    return names_thing(header) or bool(_LABEL.search(_words(header)))


def names_thing(header: str) -> bool:
    """`Member`, `Store`: an identifier if its values hardly repeat."""
    return bool(_THING.search(_words(header)))


def names_row_number(header: str) -> bool:
    return bool(_ROW_NUMBER.search(_words(header)))


def names_comment(header: str) -> bool:
    return bool(_COMMENT.search(_words(header)))


def names_no_measurement(header: str) -> bool:
    return names_identifier(header) or names_label(header) or names_comment(header)


def is_placeholder(header: str) -> bool:
    """The columns of an array have no headers of their own."""
    return bool(re.fullmatch(r"column_\d+", header))


def names_code(header: str) -> bool:
    """`Region`, `Channel`: a few whole numbers under it stand for categories."""
    return bool(_CODE.search(_words(header)))


def names_measure(header: str) -> bool:
    """`Year`, `Income`: a measurement, however much its values look like ids."""
    return bool(_MEASURE.search(_words(header)))
