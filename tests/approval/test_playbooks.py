"""Plans through the real playbooks: from the check, through a file or AWX's artifacts, to the run."""

import json

import pytest

from support.awx_variables import handed_over
from support.clusters import enrolled, snapshot, vm
from support.playbooks import run_playbook
