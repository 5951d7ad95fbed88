"""Countries that a time zone alone gets wrong."""

import pytest
from socialcrawl_extractors.rules.borders import country_at
from socialcrawl_extractors.rules.gazetteer import locate

from socialcrawl.config.plugins import Plugins

POINTS = {
    "XK": [(21.17, 42.67), (20.74, 42.21), (20.29, 42.66), (20.87, 42.89)],
    "RS": [(20.46, 44.82), (20.52, 43.14), (21.90, 42.55), (21.65, 42.31)],
    "VN": [(105.84, 21.02), (103.02, 21.39), (106.60, 17.47), (107.73, 20.13), (106.70, 10.78)],
    "TH": [(100.50, 13.75), (104.78, 17.40), (103.65, 18.36), (100.08, 20.27)],
    "LA": [(102.63, 17.97)],
    "SJ": [(-8.72, 70.92)],
    "CU": [(-75.14, 19.92)],
    "UM": [(-169.53, 16.73), (-75.01, 18.40), (-162.08, 5.88)],
    "BV": [(3.36, -54.42)],
    "HM": [(73.50, -53.10)],
    "AQ": [(-56.63, -64.24), (-58.96, -62.20), (-2.84, -71.67)],
    "": [(0, 0), (-30, 40)],
}


@pytest.mark.parametrize("country", POINTS)
def test_a_zone_that_spans_countries(country):
    assert {country_at(*point) for point in POINTS[country]} == {country}
    assert not country or Plugins({"scope.country": [country]}).rules.judges_posts


def test_kosovo_has_a_name():
    assert all([place.country for place in locate(name)] == ["XK"] for name in ("Kosovo", "Kosovë", "Косово"))
