"""`dev.py docs`: write docs/reference from the source's own documentation, and the schema."""

from __future__ import annotations

import argparse
import json
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible_collections.evenkeel.pve.plugins.module_utils._operations.module.runner import API_SPEC

from .schema import policy

Doc = Mapping[str, Any]

COLLECTION = "evenkeel.pve"
DIRECTORY = Path(__file__).resolve().parents[1] / "docs" / "reference"
KINDS = {
    "module": "Modules",
    "filter": "Filters",
    "lookup": "Lookups",
    "connection": "Connections",
    "role": "Roles",
}
# Any other module is for your tasks, unless its short description calls it a role step.
BEHIND_A_PLAYBOOK = (
    *("cluster_capacity", "cluster_metrics", "guest_explain"),
    *("policy_apply", "policy_export", "balancer_guard", "maintenance_window"),
    *("maintenance_recover", "rollout_rollback", "lab_compare", "lab_rehearsal"),
)
ROLE_STEP = "Role step:"
MODULE_GROUPS = ("For your tasks", "Behind a playbook", "Role steps")
API_PAGE = "api-options.md"
HEADER = "<!-- Written by `python3 dev.py docs` from the source. Edit that, not this page. -->"

_MARKUP = re.compile(r"\b(RV|[BCEILMOPRUV])\(((?:\\.|[^\\)])*)\)")
_HIDDEN = ("_terms", "_input", "_raw", "_value")


def read_docs() -> dict[str, dict[str, Doc]]:
    """What ansible-doc shows, by kind and short name: `doc`, `examples` and `return`."""
    command = ["ansible-doc", "--metadata-dump", COLLECTION]
    dump = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if dump.returncode:
        sys.exit(f"ansible-doc cannot read the collection:\n{dump.stderr}")
    everything = json.loads(dump.stdout)["all"]
    return {
        kind: {
            name.removeprefix(f"{COLLECTION}."): _as_plugin(entry) if kind == "role" else entry
            for name, entry in sorted(everything[kind].items())
        }
        for kind in KINDS
    }


def _as_plugin(role: Doc) -> Doc:
    others = dict(role.get("entry_points", {}))
    main = others.pop("main", {})
    return {"doc": main, "examples": main.get("examples"), "entry_points": others}


def pages(docs: Mapping[str, Mapping[str, Doc]]) -> dict[str, str]:
    """By file name."""
    blocks = {"README.md": _index(docs), API_PAGE: _api_page(docs["module"]["cluster_info"])}
    for kind, entries in docs.items():
        blocks |= {_file(kind, name): _page(kind, name, entry) for name, entry in entries.items()}
    return {name: "\n\n".join([HEADER, *page]) + "\n" for name, page in blocks.items()}


def _file(kind: str, name: str) -> str:
    return f"{kind}-{name.removeprefix(f'{COLLECTION}.')}.md"


def _index(docs: Mapping[str, Mapping[str, Doc]]) -> Iterator[str]:
    yield "# Reference"
    yield f"`ansible-doc -t KIND {COLLECTION}.NAME` shows the same on the terminal."
    for kind, entries in docs.items():
        yield f"## {KINDS[kind]}"
        if kind != "module":
            yield _listing(kind, entries)
            continue
        for group in MODULE_GROUPS:
            yield f"### {group}"
            yield _listing(kind, {n: one for n, one in entries.items() if _group(n, one) == group})


def _group(name: str, module: Doc) -> str:
    own, behind, steps = MODULE_GROUPS
    if module["doc"]["short_description"].startswith(ROLE_STEP):
        return steps
    return behind if name in BEHIND_A_PLAYBOOK else own


def _listing(kind: str, entries: Mapping[str, Doc]) -> str:
    rows = [
        [f"[`{name}`]({_file(kind, name)})", markdown(entry["doc"].get("short_description"))]
        for name, entry in entries.items()
    ]
    return _table(["Name", "Purpose"], rows)


def _api_page(module: Doc) -> Iterator[str]:
    yield "# Options that reach the API"
    yield f"Set them once for a play with `module_defaults` for `group/{COLLECTION}.api`."
    yield _fields({name: module["doc"]["options"][name] for name in API_SPEC}, "Option")


def _page(kind: str, name: str, entry: Doc) -> Iterator[str]:
    doc = entry["doc"]
    yield f"# `{COLLECTION}.{name}` {kind}"
    yield f"{markdown(doc.get('short_description'))}."
    yield from map(markdown, _paragraphs(doc.get("description")))
    options = doc.get("options") or {}
    own = {key: option for key, option in options.items() if key not in API_SPEC}
    if options:
        yield "## Options"
    if own:
        yield _fields(own, "Option")
    if own != options:
        yield f"It takes the [options that reach the API]({API_PAGE})."
    for point, spec in entry.get("entry_points", {}).items():
        yield f"## `tasks_from: {point}`"
        yield markdown(spec.get("description") or spec.get("short_description"))
        if spec.get("options"):
            yield _fields(spec["options"], "Option")
    yield from _facts(doc)
    if entry.get("examples"):
        yield "## Examples"
        yield "These need a real cluster, with your own guests, nodes and files in place of ours."
        yield f"<!-- example: real cluster -->\n```yaml\n{entry['examples'].strip()}\n```"
    if entry.get("return"):
        yield "## Returns"
        yield _fields(entry["return"], "Key")


def _facts(doc: Doc) -> Iterator[str]:
    if doc.get("attributes"):
        yield "## Attributes"
        rows = [
            [f"`{name}`", one["support"], markdown(one.get("details") or one["description"])]
            for name, one in doc["attributes"].items()
        ]
        yield _table(["Attribute", "Support", "Meaning"], rows)
    for key in ("notes", "requirements"):
        if doc.get(key):
            yield f"## {key.title()}"
            yield "\n".join(f"- {markdown(line)}" for line in _paragraphs(doc[key]))


def _fields(fields: Doc, heading: str) -> str:
    return _table([heading, "Type", "Description"], list(_rows(fields, "")))


def _rows(fields: Doc, parent: str) -> Iterator[list[str]]:
    for name, field in fields.items():
        kind = field.get("type", "str")
        kind += f" of {field['elements']}" if "elements" in field else ""
        kind += ", required" if field.get("required") else ""
        label = {"_terms": "terms", "_input": "input"}.get(name, "result")
        yield [f"({label})" if name in _HIDDEN else f"`{parent}{name}`", kind, _described(field)]
        inner = field.get("suboptions") or field.get("options") or field.get("contains") or {}
        yield from _rows(inner, "" if name in _HIDDEN else f"{parent}{name}.")


def _described(field: Doc) -> str:
    parts = [markdown(field.get("description"))]
    choices = field.get("choices")
    if isinstance(choices, Mapping):
        parts += [f"<br>`{choice}`: {markdown(text)}" for choice, text in choices.items()]
    elif choices:
        parts.append(f"One of {', '.join(map(_literal, choices))}.")
    if field.get("default") not in (None, "", [], {}):
        parts.append(f"Default: {_literal(field['default'])}.")
    if field.get("aliases"):
        parts.append(f"Also spelt {', '.join(map(_literal, field['aliases']))}.")
    if field.get("version_added"):
        parts.append(f"New in {field['version_added']}.")
    if field.get("returned") not in (None, "always", "success"):
        parts.append(f"Returned: {markdown(field['returned'])}.")
    return " ".join(parts)


def _literal(value: object) -> str:
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in lines)


def _paragraphs(text: str | list[str] | None) -> list[str]:
    return [text] if isinstance(text, str) else text or []


def markdown(text: str | list[str] | None) -> str:
    """Ansible's documentation markup, on one line."""
    return _MARKUP.sub(_marked_up, " ".join(" ".join(_paragraphs(text)).split()))


def _marked_up(match: re.Match[str]) -> str:
    macro, text = match[1], re.sub(r"\\(.)", r"\1", match[2])
    if macro in ("M", "P") and text.startswith(f"{COLLECTION}."):
        name, _hash, kind = text.partition("#")
        return f"[`{name}`]({_file(kind or 'module', name)})"
    if macro in ("O", "RV"):
        text = re.sub(r"^[\w.]+#\w+:", "", text)  # another plugin's
    label, _comma, target = text.rpartition(",")
    forms = {"B": f"**{text}**", "I": f"*{text}*", "U": f"<{text}>", "R": label}
    return {**forms, "L": f"[{label}]({target.strip()})"}.get(macro, f"`{text}`")


def outdated(wanted: Mapping[str, str], directory: Path) -> list[str]:
    """The pages that are missing, differ, or belong to nothing."""
    present = {path.name: path.read_text() for path in directory.glob("*.md")}
    return sorted(name for name in {*wanted, *present} if wanted.get(name) != present.get(name))


def main() -> int:
    parser = argparse.ArgumentParser(prog="dev.py docs", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing; fail if out of date")
    check = parser.parse_args().check
    wanted = pages(read_docs())
    names = outdated(wanted, DIRECTORY)
    if check and names:
        print(f"Out of date in docs/reference: {', '.join(names)}. Run `python3 dev.py docs`.")
        return 1
    for name in names:
        DIRECTORY.mkdir(exist_ok=True)
        if name in wanted:
            (DIRECTORY / name).write_text(wanted[name])
        else:
            (DIRECTORY / name).unlink()
    if not check:  # a test compares it
        policy.PATH.write_text(policy.schema_text())
    print(f"docs/reference has {len(wanted)} pages; {len(names)} changed.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
