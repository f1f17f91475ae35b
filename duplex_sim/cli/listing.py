"""`duplex-sim list`"""

import json
from typing import TYPE_CHECKING, Annotated

import typer

from duplex_sim.cli import common


def list_cases(scenario: common.Scenario, only: common.Only = None, as_json: common.Json = False) -> None:
    """Check a scenario for mistakes, and list its cases."""
    from duplex_sim.scenario.dsb_ifeval import leakage_warnings
    from duplex_sim.scenario.load import load_scenario

    cases = load_scenario(scenario).select(only or ())
    warnings = leakage_warnings(cases)
    for warning in warnings:
        common.note(f"Warning: {warning}")
    if as_json:
        rows = [
            {
                "id": case.id,
                "conversation": case.conversation,
                "level": case.level,
                "role": case.role.name if case.role else None,
                "prompt": case.prompt,
                **case.model_dump(include={"voice", "speed", "language"}),
                "checks": [check.asked.model_dump(exclude_none=True) for check in case.checks]
                + [check.model_dump(exclude_none=True) for check in case.outcome_checks],
                "user": [step.model_dump(exclude_none=True, exclude={"expect"}) for step in case.steps],
            }
            for case in cases
        ]
        common.emit(json.dumps({"format": 1, "cases": rows, "warnings": warnings}, indent=1))
        return

    from duplex_sim.report.terminal import plain, table

    listing = table("Case", "Level", "Role", "Checks")
    for case in cases:
        role = (case.role and case.role.name) or ""
        listing.add_row(
            plain(f"{case.id} [{case.swept.label}]" if case.swept else case.id),
            case.level,
            plain(role),
            ", ".join([*(c.asked.action for c in case.checks), *(c.action for c in case.outcome_checks)]),
        )
    console = common.console()
    console.print(listing)
    console.print(f"\n{len(cases)} {'case' if len(cases) == 1 else 'cases'}; the scenario is valid.")


if TYPE_CHECKING:
    from duplex_sim.agents.registry import Listing


def list_agents(
    name: Annotated[
        str | None,
        typer.Argument(metavar="NAME", help="Explain the options of this agent, or of file.py:Class."),
    ] = None,
    as_json: common.Json = False,
) -> None:
    """List the agents, with their options and what they need."""
    from duplex_sim.agents.registry import list_agents, look_up
    from duplex_sim.spec import Spec

    common.console()  # takes standard output now, before an imported agent can print to it
    listings = [look_up(Spec.parse(name).name)] if name else list_agents()
    if as_json:
        common.emit(json.dumps({"format": 1, "agents": [each.model_dump() for each in listings]}, indent=1))
    elif name:
        _show_one(listings[0])
    else:
        _show_all(listings)


def _show_all(listings: "list[Listing]") -> None:
    from rich.padding import Padding

    from duplex_sim.report.terminal import plain

    console = common.console()
    for each in listings:
        console.print(plain(each.name), style="bold")
        options = each.options and "Options: " + ", ".join(option.name for option in each.options)
        for line in (each.error, each.summary, each.needs and f"Needs: {each.needs}", options):
            if line:
                console.print(Padding.indent(plain(line), 4))
    console.print("\nFor an agent's defaults and what its options do: duplex-sim agents NAME")


def _show_one(listing: "Listing") -> None:
    from duplex_sim.report.terminal import plain, table

    console = common.console()
    console.print(plain(f"{listing.name}: {listing.summary or 'it has no docstring.'}"))
    if listing.needs:
        console.print(plain(f"Needs: {listing.needs}"))
    if not listing.options:
        return console.print("It takes no options.")
    options = table("Option", "Default", "Meaning")
    for option in listing.options:
        choices = option.choices and f"One of: {', '.join(option.choices)}."
        meaning = " ".join(part for part in (option.help, choices) if isinstance(part, str))
        options.add_row(
            plain(option.name),
            plain("(required)" if option.required else option.default or ""),
            plain(meaning),
        )
    console.print()
    console.print(options)
