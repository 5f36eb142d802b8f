"""`interop soak`"""

import dataclasses
from typing import Annotated

import typer

from interop import config, files
from interop.cli import options, terminal
from interop.cli.measuring import Measuring


def soak(
    scene: Annotated[str, typer.Argument(metavar="SCENE", help="As for bench.")],
    churn: Annotated[
        bool, typer.Option("--churn", help="Also make and destroy shared objects all the time.")
    ] = False,
    html: options.Html = None,
    driver: options.Driver = None,
    *,
    measuring: Measuring,
) -> int:
    """Run a scene for --budget seconds (60), and report leaks and creeping slowdown."""
    from interop.analysis import trends
    from interop.measure.soak import soak as run
    from interop.report import soak as text

    html, session = html and files.writable(html), measuring.session()
    result = run(session, scene, config.profile(driver, measuring.config), churn)
    report = trends.examine(result.readings)
    seconds, frames = (result.readings[-1].seconds, result.readings[-1].frames) if result.readings else (0, 0)
    ran = f"{result.scene} ran {frames:,} frames in {seconds:,.0f} s"
    if result.failure:
        verdict, reason = "broken", f"{ran}, and then failed: {result.failure}"
    elif report.findings:
        verdict, reason = (
            "regressed",
            f"{ran}, with a {' and a '.join(dict.fromkeys(each.kind for each in report.findings))}.",
        )
    elif len(result.readings) >= trends.LEAST_READINGS:
        verdict, reason = "pass", f"{ran}, with no leak and no slowdown."
    else:
        verdict, reason = (
            "inconclusive",
            f"{ran}, too few to show a trend. Raise --budget, or lower --frames.",
        )

    if html:
        from interop.report import html as pages

        files.write_text(html, pages.of_soak(verdict, reason, result.driver, report, result.readings))
    if measuring.json:
        facts = {
            "scene": result.scene,
            "verdict": verdict,
            "reason": reason,
            "frames": frames,
            "seconds": seconds,
        }
        facts["readings"] = [dataclasses.asdict(each) for each in result.readings]
        terminal.print_json({**facts, **dataclasses.asdict(report), "interrupted": session.interrupted})
    else:
        shown = dataclasses.replace(report, trends=[]) if measuring.quiet else report
        terminal.show("\n".join([*text.lines(shown), reason]))
    return 130 if session.interrupted else {"pass": 0, "inconclusive": 3}.get(verdict, 1)
