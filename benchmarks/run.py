"""python benchmarks/run.py [NAME...]. Ratios compare whole processes within this one run."""

import compileall
import os
import platform
import sys
import tempfile
from pathlib import Path

import catalog
import crawls
import desk
import imports
import machines
import posts
from common import ROOT

import scripts

ALL = (
    crawls.beside_peers,
    crawls.over_tls,
    scripts.script_web,
    scripts.static_web,
    scripts.many_renders,
    posts.posts,
    imports.imports,
    catalog.catalog,
    desk.desk,
    posts.big_files,
    crawls.national,
    crawls.jetstream,
    crawls.frontier,
    machines.shared_store,
)


def main():
    for package in ("socialcrawl", "extractors"):  # as pip does in a plain install
        compileall.compile_dir(ROOT / package, quiet=1)
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for benchmark in ALL:
        if benchmark.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n== {benchmark.__name__}: {benchmark.__doc__}", flush=True)
            with tempfile.TemporaryDirectory() as folder:
                Path(folder).chmod(0o755)
                benchmark(Path(folder))


if __name__ == "__main__":  # a harvest that is watched from within starts by importing this file
    main()
