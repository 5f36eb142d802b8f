"""Units of length, mass, time and their quotients, in the spellings that people use.

A general library such as Pint reads fps as feet per second and M☉ as a concentration, and refuses km s-1.
"""

import enum
import functools
import math
import re
import unicodedata
from dataclasses import dataclass

G_SI = 6.6743e-11
_MAX_CHARACTERS = 60
_AU_M = 149_597_870_700.0
_PARSEC_M = _AU_M * 648_000 / math.pi
_DAY_S = 86_400.0
_YEAR_S = 365.25 * _DAY_S


class Quantity(enum.Enum):
    """Each value is the powers of length, mass and time."""

    LENGTH = (1, 0, 0)
    MASS = (0, 1, 0)
    TIME = (0, 0, 1)
    RATE = (0, 0, -1)
    SPEED = (1, 0, -1)
    GM = (3, 0, -2)


@dataclass(frozen=True)
class Unit:
    name: str  # as it was written
    quantity: Quantity
    si: float  # its size in metres, kilograms and seconds


# A plural with s needs no entry. These are the spellings that remain after _REWRITES.
_SI_SIZES = {
    Quantity.LENGTH: {
        "mm millimeter": 1e-3,
        "cm centimeter": 1e-2,
        "m meter": 1.0,
        "km kilometer": 1e3,
        "megameter": 1e6,
        "mkm": 1e9,
        "ft foot feet": 0.3048,
        "mi mile": 1609.344,
        "rearth earthrad earthradius earthradii": 6.3781e6,
        "rsun solrad sunradius sunradii": 6.957e8,
        "au ua astronomicalunit": _AU_M,
        "ly lyr lightyear": 299_792_458 * _YEAR_S,
        "pc parsec": _PARSEC_M,
        "kpc kiloparsec": 1e3 * _PARSEC_M,
        "mpc megaparsec": 1e6 * _PARSEC_M,
    },
    # The mass of a star or planet is known through its GM, which is measured far better than G is.
    Quantity.MASS: {
        "g gram": 1e-3,
        "kg kilogram": 1.0,
        "tonne": 1e3,
        "mearth earthmass earth me": 3.986004e14 / G_SI,
        "mjup jupmass jup mj": 1.2668653e17 / G_SI,
        "msun sunmass sun mo": 1.3271244e20 / G_SI,
    },
    Quantity.TIME: {
        "ns nsec nanosecond": 1e-9,
        "us μs usec μsec microsecond": 1e-6,
        "ms msec millisecond": 1e-3,
        "s sec second": 1.0,
        "min minute": 60.0,
        "h hr hour": 3600.0,
        "d day": _DAY_S,
        "a y yr year": _YEAR_S,
        "kyr": 1e3 * _YEAR_S,
        "myr": 1e6 * _YEAR_S,
        "gyr": 1e9 * _YEAR_S,
    },
    Quantity.RATE: {"fps hz hertz": 1.0},
    Quantity.SPEED: {"mps": 1.0, "kms kps kmps": 1e3, "kmh kph": 1 / 3.6, "mph": 0.44704},
}
_SIMPLE_UNITS = {
    spelling: Unit(spelling, quantity, si)
    for quantity, sizes in _SI_SIZES.items()
    for spellings, si in sizes.items()
    for spelling in spellings.split()
}
_SPEED_RUN_TOGETHER = re.compile(r"\A([kc]?m|au)(s|d|day|yr)(\^?-1)?\Z")
_REWRITES = (
    (r"[$\\{}()\[\]]|mathrm|\\rm|^in[ _]", ""),
    (r"metre", "meter"),
    (r"\ba\.u\.?", "au"),
    (r"☉|⊙|odot|solar|sol(?![a-z])|solmass", "sun"),
    (r"⊕|🜨|oplus", "earth"),
    (r"jupiter|jovian", "jup"),
    (r"(?<![a-z])([mr])[ _]?(sun|earth|jup)", r"\1\2"),
    (r"(?<![a-z])m_([ejo])\b", r"m\1"),
    (r"(sun|earth|jup|light|astronomical)[ _-](mass|radi|year|unit)", r"\1\2"),
    (r"masses", "mass"),
    (r"[ _]per[ _]", "/"),
    (r"/ ?frame$|^frames? ?(?=/)|^1 ?(?=/)", ""),
    (r"\*\*", "^"),
    (r"(?<=[a-z])-(?=[a-z])", " "),
    (r"^million", "1e6"),
    (r"^billion", "1e9"),
    (r"^[x×*]? ?10\^", "1e"),
)
_SUPERSCRIPTS = re.compile("[⁻⁰¹²³⁴-⁹]+")
_SCALE = re.compile(r"[x×*]? ?(\d+(?:\.\d+)?(?:e[-+]?\d\d?)?)")
_FACTOR = re.compile(r"[ _*·.]*(?P<slash>/)? ?(?P<name>[a-zμ]+)(?:\^?(?P<power>-?[1-3]))?\.?")


@functools.lru_cache(1024)
def parse(text: str, expected: Quantity | None = None) -> Unit | None:
    """Return the unit that `text` spells, of any quantity. Where a speed is `expected`, ms is metres a second."""
    if len(text) > _MAX_CHARACTERS:
        return None
    plain = _normalise(text)
    if expected is Quantity.SPEED:
        plain = _SPEED_RUN_TOGETHER.sub(r"\1/\2", plain)
    si, position = 1.0, 0
    if scale := _SCALE.match(plain):
        si, position = float(scale[1]), scale.end()
    powers = [0, 0, 0]
    while position < len(plain):
        factor = _FACTOR.match(plain, position)
        if not factor:
            return None
        unit = _SIMPLE_UNITS.get(factor["name"]) or _SIMPLE_UNITS.get(factor["name"].removesuffix("s"))
        if not unit:
            return None
        power = int(factor["power"] or 1)
        # No quantity here is a length times a time, so km_s is a quotient whose slash could not be written.
        follows_length = unit.quantity is Quantity.TIME and powers[0] > 0 and power > 0
        if factor["slash"] or follows_length:
            power = -power
        si *= unit.si**power
        powers = [total + power * own for total, own in zip(powers, unit.quantity.value, strict=True)]
        position = factor.end()
    quantity = next((quantity for quantity in Quantity if list(quantity.value) == powers), None)
    if quantity is None or not 0 < si < math.inf:
        return None
    return Unit(text.strip(), quantity, si)


def search(phrase: str) -> Unit | None:
    """Return the unit that the whole phrase spells, or else its last word that is a unit, as in "frame time, ms"."""
    words = re.findall(r"[^\s,;:()\[\]]+", phrase[: 4 * _MAX_CHARACTERS])
    candidates = [phrase, *(word for word in reversed(words) if word.lower() not in ("a", "min", "me"))]
    return next(filter(None, map(parse, candidates)), None)


def _normalise(text: str) -> str:
    plain = _SUPERSCRIPTS.sub(r"^\g<0>", text)
    plain = re.sub(r"\bMm\b", "megameter", plain)
    plain = " ".join(unicodedata.normalize("NFKC", plain).replace("−", "-").lower().split())
    for pattern, replacement in _REWRITES:
        plain = re.sub(pattern, replacement, plain)
    return plain.strip()
