"""What the name of a column says about its contents."""

import re

DATE_NAME = r"\b(?:date|datum|fecha|datetime|timestamp)"
WEEK_NAME = r"\b(?:(?:year|iso|epi)? ?(?:week|wk)|yyyyww|yw|kw)(?: (?:no|number|id|key))?$"
# Bare numbers such as 20240131 are dates only under one of these.
PERIOD_NAME = (
    rf"{DATE_NAME}|{WEEK_NAME}"
    r"|^(?:day|time|period|month|year ?month|yyyymm(?:dd)?|yyyyddd|ds|dt|ts)$"
)
TIME_NAME = rf"{PERIOD_NAME}|\b(?:time|year|quarter|month|day|hour|step|t|zeit|jahr)\b"
CODE_NAME = r"\b(?:id|code|sku)$"


def is_named(name: object, pattern: str) -> bool:
    """Whether the words of a name, such as "OrderDate" or "order_date", match the pattern."""
    spaced = re.sub(r"([a-z])([A-Z])", r"\1 \2", str(name))
    words = re.sub(r"[\W_]+", " ", spaced).strip().lower()
    return re.search(pattern, words) is not None
