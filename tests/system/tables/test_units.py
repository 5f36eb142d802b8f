import pytest
from scipy import constants

from interop.system.tables import units
from interop.system.tables.units import Quantity

SUN_KG, EARTH_KG, JUPITER_KG = 1.98841e30, 5.97217e24, 1.89812e27


@pytest.mark.parametrize(
    ("quantity", "si", "spellings"),
    [
        (Quantity.LENGTH, constants.au, "AU|au|a.u.|astronomical units|in AU"),
        (Quantity.LENGTH, 1000, "km|KM|kilometres|10^3 m|1e5 cm"),
        (Quantity.LENGTH, 1e9, "10^6 km|10⁶ km|million km|x10**9 m"),
        (Quantity.LENGTH, 1e6, "Mm"),
        (Quantity.LENGTH, 1e-3, "mm"),
        (Quantity.LENGTH, constants.parsec, "pc|parsecs"),
        (Quantity.LENGTH, 1e3 * constants.parsec, "kpc"),
        (Quantity.LENGTH, constants.light_year, "ly|light-years|light years"),
        (
            Quantity.MASS,
            SUN_KG,
            r"Msun|M_sun|M☉|M_⊙|solar masses|solMass|Msol|$M_\odot$|M_{\odot}|Mo|SOLAR_MASS",
        ),
        (Quantity.MASS, 1e10 * SUN_KG, "1e10 Msun|10^10 M_sun|10¹⁰ M☉|1e10Msun|10^{10} Msun"),
        (Quantity.MASS, EARTH_KG, "Mearth|M_Earth|M⊕|Earth masses|M_E|earthMass"),
        (Quantity.MASS, JUPITER_KG, "Mjup|M_J|Jupiter masses|jupiterMass"),
        (Quantity.MASS, 1e24, "10^24 kg|1e+24 kg"),
        (
            Quantity.SPEED,
            1000,
            "km/s|km s-1|km s^-1|km·s⁻¹|km.s-1|km_s|kms|km_per_s|km/sec|km / s|KM-S|kms-1",
        ),
        (Quantity.SPEED, 1, "m/s|ms|m_s|mps|metres per second|ms-1|ms^-1"),
        (Quantity.SPEED, constants.au / constants.day, "AU/day|au/d|AU d-1|au_per_day|AU-D"),
        (Quantity.SPEED, constants.au / constants.Julian_year, "AU/yr|au/year"),
        (Quantity.SPEED, constants.parsec / constants.Julian_year / 1e6, "pc/Myr|kpc/Gyr"),
        (Quantity.GM, 1e9, "km^3/s^2|km3/s2|km³ s⁻²|km**3/s**2|km3_s2"),
        (Quantity.TIME, 1e-3, "ms|msec|milliseconds|ms/frame|ms per frame"),
        (Quantity.TIME, 1e-6, "us|µs|μs|microseconds"),
        (Quantity.TIME, 1, "s|sec|Seconds"),
        (Quantity.RATE, 1, "FPS|Hz|frames/s|frames per second|1/s"),
    ],
)
def test_spellings(quantity, si, spellings):
    for spelling in spellings.split("|"):
        unit = units.parse(spelling, quantity)
        assert unit and (unit.quantity, unit.si) == (quantity, pytest.approx(si, rel=1e-4)), spelling


@pytest.mark.parametrize("text", ["", "furlong", "Msun/h", "km^2", "0 kg", "1e99 Mpc^9", "3", "(" * 1000])
def test_what_is_not_a_known_unit(text):
    assert units.parse(text) is None


def test_a_unit_among_words():
    assert units.search("frame time ms").si == 1e-3
    assert units.search("a higher score is better") is None
