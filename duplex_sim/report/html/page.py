"""One HTML file from a template, with its style and script inlined, and a policy that allows no others."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from importlib.resources import files

import jinja2

from duplex_sim.report.text import printable

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(printable=printable)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


# For a page on which a case can be opened and heard.
CASE_ASSETS = (
    *("table.css", "case.css", "table.js", "verdicts.js"),
    *("timeline.js", "dialogue.js", "details.js", "player.js", "viewer.js"),
)


def render(template: str, assets: Sequence[str] = (), **context: object) -> str:
    return "".join(stream(template, assets, **context))


def stream(template: str, assets: Sequence[str] = (), **context: object) -> Iterator[str]:
    """`template` extends page.html. `assets` are its .css and .js files in static/, in order."""
    style, script = (_joined(["page.css", "page.js", *assets], suffix) for suffix in (".css", ".js"))
    # Only this very script may run, so nothing in a stranger's folder can. Browsers differ on whether
    # 'self' covers the files beside a page on disk.
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
        "img-src 'self' file: data:; media-src 'self' file: blob:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'"
    )
    return _TEMPLATES.get_template(template).generate(
        context, style=style, script=script, policy=policy, version=version("duplex-sim")
    )


def _joined(names: Sequence[str], suffix: str) -> str:
    static = files(__package__) / "static"
    return "\n".join((static / name).read_text("utf-8") for name in names if name.endswith(suffix))


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
