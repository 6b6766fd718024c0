"""The filters, as Ansible calls them."""

import importlib


def load_filter(name):
    module = importlib.import_module(f"ansible_collections.evenkeel.pve.plugins.filter.{name}")
    return module.FilterModule().filters()[name]
