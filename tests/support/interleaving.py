"""Runs that take turns at request boundaries, on a clock of their own, as a seed decides."""

import importlib
import os
import threading
import time
from concurrent.futures import Future
from contextlib import ExitStack, nullcontext
from functools import cache, partial
from itertools import count
from types import SimpleNamespace
from unittest import mock

from ansible_collections.evenkeel.pve.plugins.module_utils._api.errors import UnreachableError
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.module import (
    memory,
    run_id,
    runner,
)
from ansible_collections.evenkeel.pve.plugins.module_utils._operations.read import parallel
from support.collection import PACKAGE
from support.direct_lab import DirectLab
from support.maintenance import Failed, Killed, Run

ROUND = 10
MOST_ROUNDS = 600
# Any process that exists will do: whether a run lives is decided here.
_PROCESS = os.getpid()


class Stage(DirectLab):
    """One thread for each run, of which only one is ever awake."""

    def __init__(self, snapshot, directory):
        super().__init__(snapshot)
        self.directory = directory
        self.now = 0.0
        self.actors = []
        self.current = None
        self.old_notes = ""
        self.witness = None  # has `wrote(actor, request, send)` and `round_passed()`
        self._playing, self._answers = [], {}
        self._all_done = threading.Semaphore(0)

    def __enter__(self):
        self._patches = ExitStack()
        for target, name, value in (
            (time, "monotonic", lambda: self.now),
            (time, "sleep", lambda _seconds: self.pause(ROUND)),
            (os, "fsync", lambda _descriptor: None),
            (parallel, "ThreadPoolExecutor", _inline_pool),
            (run_id, "_machine", lambda: self.current.machine),
            (run_id, "_started", lambda _pid: _AnyLiveRun(self)),
            (run_id, "this_process", lambda: self.current.id),
            (memory, "run_age", lambda: time.time() - self.current.began),
            # Python 3.11 shares one lock among all instances of a cached property.
            (runner.Session.privileges, "lock", nullcontext()),
        ):
            self._patches.enter_context(mock.patch.object(target, name, value, create=True))
        self._patches.enter_context(mock.patch.dict(os.environ))
        return super().__enter__()

    def __exit__(self, *error):
        super().__exit__(*error)
        self._patches.close()

    def actor(self, name, machine=0):
        self.actors.append(Actor(self, name, len(self.actors) + 1, machine))
        return self.actors[-1]

    def alone(self, work, name="alone", **options):
        actor = self.actor(name, **options)
        self.play({actor: work})
        return actor

    def play(self, works, first=None):
        """Until each has ended. `works` maps an actor to a function that takes it."""
        self._playing, self._deadline = list(works), self.now + MOST_ROUNDS * ROUND
        threads = [
            threading.Thread(target=self._live, args=item, daemon=True) for item in works.items()
        ]
        for thread in threads:
            thread.start()
        self._wake(first or self._playing[0])
        self._all_done.acquire()
        for thread in threads:
            thread.join()
        for actor in works:
            if actor.crash:
                raise actor.crash

    def pause(self, seconds):
        """Let the others go on for so long; with 0, until one of them pauses."""
        actor = self.current
        actor.check_alive()
        self._step_aside(actor, seconds)
        assert self.now < self._deadline, f"{actor.name} does not end"

    def exchange(self, request, node):
        actor = self.current
        if actor is None:
            return self._answer(request, node)
        actor.check_alive()
        is_write = request.method != "GET"
        actor.requests += 1
        actor.writes += is_write
        before, after, dies = actor.script(request)
        actor.killed = dies  # the request is on its way all the same
        if before is not None:
            self._step_aside(actor, before)

        send = partial(self._answer, request, node)
        reply = self.witness.wrote(actor, request, send) if is_write and self.witness else send()
        actor.check_alive()
        if is_write and actor.writes == actor.unanswered and request.path.startswith("/cluster"):
            raise UnreachableError("no answer", uncertain=True)
        if after is not None:
            self._step_aside(actor, after)
        return reply

    def _answer(self, request, node):
        """Until a write or a round, the lab answers a question as it did before."""
        if request.method != "GET":
            self._answers.clear()
            return super().exchange(request, node)
        key = (request.path, str(request.params), str(request.headers), node)
        if key not in self._answers:
            self._answers[key] = super().exchange(request, node)
        return self._answers[key]

    def _live(self, actor, work):
        actor.turn.acquire()
        try:
            work(actor)
            actor.outcome = "ok"
        except Failed as failure:
            actor.outcome = f"failed: {failure}"
        except Killed:
            actor.outcome = "killed"
        except BaseException as error:
            actor.outcome, actor.crash = "crashed", error
        if actor.killed and not actor.crash:
            actor.outcome = "killed"
        if self.witness:
            self.witness.ended(actor)
        self._playing.remove(actor)
        if self._playing:
            self._wake(self._next())
        else:
            self.current = None
            self._all_done.release()

    def _step_aside(self, actor, seconds):
        actor.wakes_at = self.now + seconds
        self._playing.remove(actor)
        self._playing.append(actor)
        if (following := self._next()) is not actor:
            self._wake(following)
            actor.turn.acquire()

    def _next(self):
        while not (awake := [one for one in self._playing if one.wakes_at <= self.now]):
            self.now += ROUND
            self.simulation.run_rounds(1)
            self._answers.clear()
            if self.witness:
                self.witness.round_passed()
        return awake[0]

    def _wake(self, actor):
        self.current = actor
        os.environ[run_id.RUN_VARIABLE] = actor.id
        os.environ[memory.MEMORY_VARIABLE] = str(actor.memory)
        actor.turn.release()


class Actor(Run):
    """`script` says for each request: the pause before it, the pause after it, whether to die."""

    def __init__(self, stage, name, number, machine):
        self.lab, self.name, self.number = stage, name, number
        self.machine = f"{machine:012x}"
        self.id = f"{self.machine}-{_PROCESS}-{number}"
        self.options = {"api_retry_timeout": 60}
        self.said, self.warned, self.at = [], [], {}
        self.memory = stage.directory / f"memory-{number}"
        self.memory.mkdir()
        self.output = stage.directory / "out"
        self.turn = threading.Semaphore(0)
        self.wakes_at = 0
        self.unanswered = None  # the number of a write whose answer is lost
        self.began = time.time()
        self.requests = self.writes = 0
        self.killed, self.outcome, self.crash = False, None, None
        self.script = lambda _request: (None, None, False)

    @property
    def alive(self):
        return not (self.killed or self.outcome)

    def check_alive(self):
        if self.killed:
            raise Killed

    def module(self, name, /, check=False, **params):
        run, defaults = _entry_of(name)
        files = {"output_dir": str(self.output)} if "output_dir" in defaults else {}
        given = {**defaults, **self.lab.options, **self.options, **files, **params}
        assert given.keys() <= defaults.keys(), given.keys() - defaults.keys()
        session = runner.Session(given, check, self.said.append, self.warned.append)
        result, failed = runner._attempt(run, session)
        self.check_alive()
        assert "exception" not in result, result["exception"]
        if failed:
            raise Failed(result["msg"])
        return {**session.kept, **result, "changed": session.changed}

    def shell(self, nodes, commands, stop=False):
        results = []
        for node in nodes:
            for command in commands:
                status, body = self.lab.send(
                    "POST", "/lab/shell", {"node": node, "command": command}
                )
                answer = body["data"] if status == 200 else {"unreachable": True}
                results.append({"item": [{"node": node, "host": node}, command], **answer})
                if stop and answer.get("rc") != 0:
                    return results
        return results


def stalling_at(start, seconds, work, nth=1, dies=False):
    """`work`, with the nth request that begins so ("PUT /cluster/options") held on its way."""

    def scripted(actor):
        matches = count(1)

        def script(request):
            is_it = f"{request.method} {request.path}".startswith(start) and next(matches) == nth
            return (seconds, None, dies) if is_it else (None, None, False)

        actor.script = script
        work(actor)

    return scripted


def dying_at(start, work, nth=1, after=0):
    """The run is killed once that request is on its way, and the request still arrives."""
    return stalling_at(start, after, work, nth, dies=True)


@cache
def _entry_of(name):
    """A module's function and defaults. AnsibleModule keeps its arguments in a global."""
    module = importlib.import_module(f"{PACKAGE}.modules.{name}")
    with mock.patch.object(module, "run_module") as run_module:
        module.main()
    run, spec = run_module.call_args.args
    return run, {key: one.get("default") for key, one in {**runner.API_SPEC, **spec}.items()}


class _AnyLiveRun:
    """In place of a process's start time, which is the last part of a run's id."""

    def __init__(self, stage):
        self._stage = stage

    def __eq__(self, started):
        return any(str(one.number) == started and one.alive for one in self._stage.actors)


def _inline_pool(_workers):
    def submit(function, *arguments):
        future = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    return SimpleNamespace(submit=submit, shutdown=lambda **_options: None)
