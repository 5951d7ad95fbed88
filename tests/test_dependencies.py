"""What is imported is declared, and nothing in a plain install narrows the choice of licence."""

import ast
import re
import sys
import tomllib
from importlib import metadata

import pytest
from harness import ROOT
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
OWN = {"socialcrawl", "socialcrawl_extractors"}
# As SPDX, classifiers and free text name them. The MPL binds only the files that it came on.
ALLOWED = re.compile(
    r"(?i)\b(MIT|0?BSD|Apache|ISC|PSF|Python Software Foundation|CNRI-Python|Zlib|CC0|Unlicense|ZPL|Zope Public"
    r"|MPL|Mozilla Public)\b"
)
COPYLEFT = re.compile(r"(?i)GPL|General Public|Affero")


def installed_with(lines):
    """The distributions that these requirements bring, by name."""
    found, seen, waiting = {}, set(), [(line, "") for line in lines]
    while waiting:
        line, extra = waiting.pop()
        requirement = Requirement(line)
        if requirement.marker and not requirement.marker.evaluate({"extra": extra}):
            continue
        name = canonicalize_name(requirement.name)
        found[name] = metadata.distribution(name)
        for wanted in {"", *requirement.extras}:
            if (name, wanted) not in seen:
                seen.add((name, wanted))
                waiting += [(needed, wanted) for needed in found[name].requires or ()]
    return found


def licences(distribution):
    about = distribution.metadata
    if about["Name"] == "locate":  # its classifier says "Other", and its licence file which
        return [next(file for file in distribution.files if "LICEN" in file.name).read_text().splitlines()[0]]
    if expression := about.get("License-Expression"):
        return [expression]
    classifiers = [line.rpartition(" :: ")[2] for line in about.get_all("Classifier", ()) if line.startswith("License")]
    # The field may hold a whole licence, which names others further down.
    first_line = about.get("License", "").strip().splitlines()[:1]
    return [name for name in classifiers + first_line if name not in ("OSI Approved", "UNKNOWN")]


def is_acceptable(names):
    """One known licence is enough among loose labels, but each side of an AND must be known."""
    known = any(all(map(ALLOWED.search, name.split(" AND "))) for name in names)
    return known and not any(map(COPYLEFT.search, names))


def imported():
    """Each third-party top-level module, with a file that imports it."""
    found = {}
    for path in (*ROOT.glob("socialcrawl/**/*.py"), *ROOT.glob("extractors/**/*.py")):
        if path.name == "guarded_pywb.py":  # it runs in pywb's environment
            continue
        for node in ast.walk(ast.parse(path.read_bytes())):
            names = []
            if isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names = [node.module]
            found |= {name.partition(".")[0]: str(path.relative_to(ROOT)) for name in names}
    return {name: path for name, path in found.items() if name not in sys.stdlib_module_names | OWN}


def named(lines):
    return {canonicalize_name(Requirement(line).name) for line in lines}


@pytest.fixture(scope="module")
def providers():
    return {module: named(names) for module, names in metadata.packages_distributions().items()}


def test_a_plain_install_has_no_copyleft_and_no_unknown_licence():
    found = {name: licences(distribution) for name, distribution in installed_with(PROJECT["dependencies"]).items()}
    assert {name: stated for name, stated in found.items() if not is_acceptable(stated)} == {}


def test_the_walk_follows_dependencies_extras_and_markers():
    assert "twisted" in installed_with(["scrapy"])
    assert "pyopenssl" in installed_with(["twisted[tls]"]).keys() - installed_with(["twisted"]).keys()
    assert not installed_with(["scrapy; python_version < '3'"])


@pytest.mark.parametrize(
    "names",
    [[], ["Proprietary"], ["AGPL-3.0-only"], ["LGPL-2.1"], ["MIT AND SSPL-1.0"], ["MIT", "GNU General Public License"]],
)
def test_licences_that_are_refused(names):
    assert not is_acceptable(names)


def test_what_is_imported_is_declared(providers):
    extras = [line for extra, lines in PROJECT["optional-dependencies"].items() if extra != "dev" for line in lines]
    declared = named(PROJECT["dependencies"] + extras)
    assert {module: path for module, path in imported().items() if not providers.get(module, set()) & declared} == {}


def test_what_is_declared_is_imported(providers):
    used = {name for module in imported() for name in providers.get(module, ())}
    assert named(PROJECT["dependencies"]) - used == set()
