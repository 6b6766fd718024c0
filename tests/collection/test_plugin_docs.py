"""Every plugin and role is documented, and each module's docs say what its code does."""

import importlib
import re
from unittest import mock

import pytest
import yaml
from ansible.module_utils.basic import AnsibleModule
from ansible.playbook.task import Task

from ansible_collections.evenkeel.pve.plugins.module_utils._operations.module.runner import API_SPEC
from support.collection import PACKAGE, PLUGINS, ROLES, ROOT, plugin_names

MODULES = plugin_names("modules")
FOLDERS = {"module": "modules", "filter": "filter", "lookup": "lookup", "connection": "connection"}
DOCUMENTED = [
    *((kind, name) for kind, folder in FOLDERS.items() for name in plugin_names(folder)),
    *(("role", name) for name in ROLES),
]
RUNTIME = yaml.safe_load((ROOT / "meta" / "runtime.yml").read_text())


class Constructed(BaseException):
    """Carries the arguments with which a module sets itself up."""


def set_up_of(name):
    """Of the module, or of the action plugin where the module is only its documentation.

    An action plugin without a SPEC declares only its options' names.
    """
    module = importlib.import_module(f"{PACKAGE}.modules.{name}")
    if not hasattr(module, "main"):
        action = importlib.import_module(f"{PACKAGE}.action.{name}")
        names = {option: {} for option in action.ActionModule._VALID_ARGS}
        return {
            "argument_spec": getattr(action, "SPEC", names),
            "supports_check_mode": action.ActionModule._supports_check_mode,
            "names_only": not hasattr(action, "SPEC"),
        }

    def stop(_module, argument_spec, **keys):
        raise Constructed({"argument_spec": argument_spec, **keys})

    with mock.patch.object(AnsibleModule, "__init__", stop), pytest.raises(Constructed) as caught:
        module.main()
    return caught.value.args[0]


def comparable(options, inner):
    return {
        name: {
            "type": option.get("type", "str"),
            "elements": option.get("elements"),
            "required": bool(option.get("required")),
            "default": option.get("default"),
            "choices": sorted(map(str, option.get("choices") or ())),
            "aliases": sorted(option.get("aliases") or ()),
            "inner": comparable(option.get(inner) or {}, inner),
        }
        for name, option in options.items()
    }


def fields_of(fields):
    for name, field in (fields or {}).items():
        yield name, field
        yield from fields_of(
            field.get("suboptions") or field.get("options") or field.get("contains")
        )


def mappings_in(value):
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from mappings_in(item)


@pytest.mark.parametrize("name", MODULES)
def test_a_modules_docs_match_its_argument_spec(docs, name):
    documented = docs["module"][name]["doc"].get("options") or {}
    set_up = set_up_of(name)
    assert documented.keys() == set_up["argument_spec"].keys()
    if not set_up.get("names_only"):
        assert comparable(documented, "suboptions") == comparable(
            set_up["argument_spec"], "options"
        )


@pytest.mark.parametrize("name", MODULES)
def test_a_module_declares_its_attributes_and_supports_check_mode(docs, name):
    attributes = docs["module"][name]["doc"].get("attributes", {})
    for attribute in ("check_mode", "diff_mode", "idempotent"):
        assert attributes[attribute]["support"] in ("full", "partial", "none", "N/A")
        assert attributes[attribute]["description"]
    assert attributes["check_mode"]["support"] in ("full", "partial")
    assert set_up_of(name)["supports_check_mode"]


def test_the_action_group_holds_exactly_the_modules_that_reach_the_api():
    connecting = [n for n in MODULES if API_SPEC.keys() <= set_up_of(n)["argument_spec"].keys()]
    assert sorted(RUNTIME["action_groups"]["api"]) == connecting
    routes = RUNTIME["plugin_routing"]["modules"]
    assert set(connecting) <= routes.keys() <= set(MODULES)
    actions = {route["action_plugin"].rpartition(".")[2] for route in routes.values()}
    assert actions <= set(plugin_names("action"))


@pytest.mark.parametrize(("kind", "name"), DOCUMENTED)
def test_ansible_doc_shows_it_with_examples_and_return_values(docs, kind, name):
    entry = docs[kind][name]
    assert entry["doc"]["short_description"]
    assert entry["doc"]["description"]
    assert yaml.safe_load(entry["examples"] or ""), "it has no examples"
    if kind in ("module", "filter", "lookup"):
        assert entry["return"], "it documents no return values"
    for key, field in [*fields_of(entry["doc"].get("options")), *fields_of(entry.get("return"))]:
        described = field["description"]
        lines = described if isinstance(described, list) else [described]
        assert all(line and isinstance(line, str) for line in lines), f"{key}: quote the colon"


@pytest.mark.parametrize(("kind", "name"), DOCUMENTED)
def test_examples_use_only_modules_and_options_that_exist(docs, kind, name):
    for task in mappings_in(yaml.safe_load(docs[kind][name]["examples"] or "")):
        for module in (key for key in task if str(key).startswith("evenkeel.pve.")):
            spec = set_up_of(module.rpartition(".")[2])["argument_spec"]
            known = {*spec, *(alias for one in spec.values() for alias in one.get("aliases", ()))}
            required = {key for key, one in spec.items() if one.get("required")}
            assert required <= set(task[module] or ()) <= known
            assert task.keys() - {module} <= {*Task.fattributes, "async"}


@pytest.mark.parametrize("name", plugin_names("filter"))
def test_a_filter_goes_by_the_name_of_its_file(name):
    assert list(importlib.import_module(f"{PACKAGE}.filter.{name}").FilterModule().filters()) == [
        name
    ]


@pytest.mark.parametrize("name", ROLES)
def test_a_role_has_its_files_and_specifies_each_of_its_defaults(name):
    role = ROOT / "roles" / name
    assert (role / "README.md").read_text().strip()
    assert yaml.safe_load((role / "meta" / "main.yml").read_text())["galaxy_info"]
    specs = yaml.safe_load((role / "meta" / "argument_specs.yml").read_text())["argument_specs"]
    options = specs["main"]["options"]
    defaults = yaml.safe_load((role / "defaults" / "main.yml").read_text()) or {}
    assert defaults.keys() <= options.keys()
    # A spec's default is only documentation, so nothing else keeps the two alike.
    stated = {key: options[key]["default"] for key in defaults if "default" in options[key]}
    assert stated == {key: defaults[key] for key in stated}


def test_the_docs_refer_only_to_plugins_that_exist():
    sources = [*PLUGINS.glob("*/*.py"), *ROOT.glob("roles/*/meta/argument_specs.yml")]
    pattern = re.compile(r"\b[MP]\(evenkeel\.pve\.(\w+)(?:#(\w+))?\)")
    named = {
        (kind or "module", n) for path in sources for n, kind in pattern.findall(path.read_text())
    }
    assert named
    assert named <= set(DOCUMENTED)
