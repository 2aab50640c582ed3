"""Usage: licences.py FOLDER TARGET. Writes the licences of the crates and npm packages in the program."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

REPO = Path(__file__).resolve().parent.parent
# Shipping code under these needs no more than a notice. The MPL also needs a pointer to the source.
ACCEPTED = """
    0BSD Apache-2.0 BSD-2-Clause BSD-3-Clause BSL-1.0 CC0-1.0 ISC MIT MIT-0 MPL-2.0 OFL-1.1 PostgreSQL
    Unicode-3.0 Unlicense Zlib
"""
NOTICE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)


@dataclass
class Package:
    name: str
    version: str
    licence: str
    folder: Path
    repository: str | None = None

    def notices(self) -> list[str]:
        files = sorted(file for file in self.folder.iterdir() if NOTICE_FILE.match(file.name))
        texts = [file.read_text(errors="replace").strip() for file in files if file.is_file()]
        return texts or [f"No licence file comes with this. See {self.repository or 'its registry'}."]


def is_accepted(expression: str) -> bool:
    """Whether one choice in an SPDX expression has only accepted licences."""
    expression = expression.replace(" WITH LLVM-exception", "")
    if group := re.search(r"\(([^()]*)\)", expression):
        return is_accepted(expression.replace(group[0], "MIT" if is_accepted(group[1]) else "refused"))
    choices = re.split(r" OR |/", expression)
    return any(all(name.strip() in ACCEPTED.split() for name in choice.split(" AND ")) for choice in choices)


def output(*command: str, folder: Path = REPO) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


def crates(target: str) -> Iterator[Package]:
    tree = output(
        "cargo", "tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none", "--target", target
    )
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    for crate in json.loads(output("cargo", "metadata", "--locked", "--format-version=1"))["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            folder = Path(crate["manifest_path"]).parent
            yield Package(
                crate["name"], crate["version"], crate["license"] or "", folder, crate["repository"]
            )


def npm_packages(scratch: Path) -> Iterator[Package]:
    for name in ("package.json", "package-lock.json"):
        shutil.copy(REPO / "host/studio/web" / name, scratch)
    options = (
        "--omit=dev",
        "--omit=optional",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--loglevel=error",
    )
    output("npm", "ci", *options, folder=scratch)
    for path, entry in json.loads((scratch / "package-lock.json").read_text())["packages"].items():
        if path and (scratch / path / "package.json").is_file():
            name = path.rpartition("node_modules/")[2]
            yield Package(name, entry["version"], entry.get("license", ""), scratch / path)


def write(file: Path, packages: Iterable[Package]) -> None:
    """Writes each distinct text once, under the packages that it came with."""
    users = defaultdict(list)
    for package in packages:
        label = f"{package.name} {package.version} ({package.licence})"
        if not is_accepted(package.licence):
            sys.exit(f"the licence of {label} is not an accepted one; read it, and add it to {__file__}")
        for text in package.notices():
            users[text].append(f"======== {label}\n")
    file.write_text("\n".join(f"{''.join(labels)}\n{text}\n" for text, labels in users.items()))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    write(folder / "crates.txt", crates(sys.argv[2]))
    with tempfile.TemporaryDirectory() as scratch:
        write(folder / "studio.txt", npm_packages(Path(scratch)))
