"""The transports' names, best first. This loads no driver."""

from interop.errors import UsageError

TRANSPORT_NAMES = ("gl-sharing", "external-memory", "mapped", "copy")


def to_try(transport: str) -> tuple[str, ...]:
    if transport == "auto":
        return TRANSPORT_NAMES
    if transport not in TRANSPORT_NAMES:
        raise UsageError(
            f"There is no transport {transport!r}. Choose from auto, {', '.join(TRANSPORT_NAMES)}."
        )
    return (transport,)
