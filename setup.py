"""Lists the packages. Metadata is in pyproject.toml; `scrapyd-deploy` needs this file."""

from setuptools import find_packages, setup

bundled = ["socialcrawl_extractors", *(f"socialcrawl_extractors.{name}" for name in find_packages("extractors"))]
setup(
    packages=[*find_packages(include=["socialcrawl", "socialcrawl.*"]), *bundled],
    package_dir={"socialcrawl": "socialcrawl", "socialcrawl_extractors": "extractors"},
)
