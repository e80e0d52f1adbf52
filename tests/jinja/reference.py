"""Renders a JSON list of templates with Jinja2. Prints a list of texts, with null for each error."""

import datetime
import decimal
import itertools
import json
import re
import sys
import warnings

from jinja2.sandbox import SandboxedEnvironment

ENVIRONMENT = SandboxedEnvironment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
ENVIRONMENT.globals.update(
    modules={"datetime": datetime, "itertools": itertools, "re": re},
    decimal=decimal.Decimal,
    fromjson=json.loads,
    tojson=json.dumps,
    set=set,
    zip=zip,
)


def render(template: str) -> str | None:
    try:
        return ENVIRONMENT.from_string(template).render()
    except Exception:  # noqa: BLE001 (a template can raise anything)
        return None


warnings.simplefilter("ignore")
json.dump([render(template) for template in json.load(sys.stdin)], sys.stdout)
