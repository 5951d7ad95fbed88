"""Packages of other people's plugins and components, installed for one archivist."""

import re
import textwrap
import tomllib

from harness import ROOT


def examples(*pages):
    """The files that the manual shows, by name."""
    text = "".join((ROOT / page).read_text() for page in pages)
    return dict(re.findall(r"```(?:python|toml)\n# (\S+)\n(.*?)```", text, re.DOTALL))


def site(user):
    (folder := user.folder / "site").mkdir(exist_ok=True)
    user.env |= {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": "1"}
    return folder


def install(user, package, files, points, version="1"):
    """`points` gives each group's entry points, as pyproject.toml does."""
    about = site(user) / f"{package.replace('-', '_')}-0.dist-info"
    about.mkdir(exist_ok=True)
    (about / "METADATA").write_text(f"Name: {package}\nVersion: {version}\n")
    sections = (f"[{group}]\n" + "".join(f"{k} = {v}\n" for k, v in named.items()) for group, named in points.items())
    (about / "entry_points.txt").write_text("".join(sections))
    for name, code in files.items():
        (site(user) / name).write_text(textwrap.dedent(code))
    return about


def install_examples(user, *pages):
    files = examples(*pages)
    project = tomllib.loads(files.pop("pyproject.toml"))["project"]
    return install(user, project["name"], files, project["entry-points"])


def install_plugin(user, kind, name, code, version="1"):
    """`code` defines the class `Plugin`, and has all of socialcrawl.plugin at hand."""
    files = {f"{name}_plugin.py": "from socialcrawl.plugin import *\n" + textwrap.dedent(code)}
    return install(user, f"{name}-plugin", files, {f"socialcrawl.{kind}s": {name: f"{name}_plugin:Plugin"}}, version)


def use_component(user, setting, code, priority=500, more=""):
    """`code` defines the class `Mine`."""
    imports = (
        "from scrapy import Request, signals\nfrom scrapy.exceptions import *\nfrom scrapy.http import *\n"
        "from socialcrawl.engine.items import CaptureItem\nfrom socialcrawl.plugin import Account, Link, Post\n"
    )
    (site(user) / "mine.py").write_text(imports + textwrap.dedent(code))
    value = dict.fromkeys(("http", "https"), "mine.Mine") if setting == "DOWNLOAD_HANDLERS" else {"mine.Mine": priority}
    use_settings(user, f"{setting} = {value}\n{more}")


def use_settings(user, text):
    (site(user) / "my_settings.py").write_text(f"from socialcrawl.engine.project import *\n{text}\n")
    user.env["SCRAPY_SETTINGS_MODULE"] = "my_settings"


def diagnostic_log(user):
    return (user.collection / "logs/diagnostic.log").read_text()
