"""`interop doctor`"""

from typing import Annotated

import typer

from interop.cli import options, terminal
from interop.demo.scenes.parameters import value_of
from interop.errors import MachineError


def doctor(
    budget: Annotated[
        str, typer.Option(metavar="SECONDS", help="How long the drivers have to answer.")
    ] = "9",
    display: options.Display = "auto",
    device: options.Device = None,
    driver: options.Driver = None,
    config: options.Config = None,
    json: options.Json = False,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Only the transports and the findings.")
    ] = False,
) -> int:
    """Describe the drivers, what works, and how to mend what does not."""
    options.enter_profile(driver, config, checked=False)
    import msgspec

    from interop.gate.report import doctor as report
    from interop.gate.results.outcomes import Verdict
    from interop.gate.results.privacy import scrubbed
    from interop.sharing.doctor.examination import examine

    facts = examine(device, display, value_of("--budget", budget, float, 1, 3600))
    if json:
        terminal.print_json(scrubbed(msgspec.to_builtins(facts)))
    else:
        terminal.show(scrubbed(report.text(facts, quiet)))
    if any(transport.works for transport in facts.transports):
        return 0
    if all(transport.determined for transport in facts.transports):
        return MachineError.exit_code
    return Verdict.INCONCLUSIVE.exit_code
