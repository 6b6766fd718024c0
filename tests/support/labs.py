"""The labs of one test."""

from contextlib import ExitStack
from unittest import mock

from ansible_collections.evenkeel.pve.plugins.module_utils._api import transport
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read import observe, waiting
from support.direct_lab import NearbyLab
from support.lab import RunningLab
from support.maintenance import LabClock

_HTTPS = transport.Transport


class Labs(ExitStack):
    def __init__(self, directories, over_https):
        super().__init__()
        self._directories = directories
        self._kind = RunningLab if over_https else NearbyLab
        self._labs, self._stepped = [], []
        if not over_https:
            self.enter_context(mock.patch.object(transport, "Transport", self._transport))

    def start(self, snapshot, round_seconds=0, stepped=False):
        """A `stepped` lab plays rounds while a module in this process waits, in no real time."""
        lab = self._kind(snapshot, self._directories.mktemp("lab"), round_seconds)
        self.callback(lab.stop)
        self._labs.append(lab)
        if stepped:
            if not self._stepped:
                self._take_over_the_clock()
            self._stepped.append(lab)
        return lab

    def rounds(self, n):
        for lab in self._stepped:
            lab.rounds(n)

    def _take_over_the_clock(self):
        clock = LabClock()
        clock.lab = self
        for module in (waiting, observe):
            self.enter_context(mock.patch.object(module, "time", clock))

    def _transport(self, endpoint, settings):
        direct = (lab.transport(endpoint) for lab in self._labs)
        return next(filter(None, direct), None) or _HTTPS(endpoint, settings)
