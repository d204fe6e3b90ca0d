"""Queued changes, laid one on the other on a branch's tip."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from control_plane.checks.titles import Message, default_title
from control_plane.config.load import Config
from control_plane.diffs.policy import merge_breaches
from control_plane.git.merge import merge_trees
from control_plane.git.objects import GitObject
from control_plane.git.store import ObjectStore
from control_plane.git.workbench import Workbench
from control_plane.record.attestation import Landing
from control_plane.record.chain import ChainEntry
from control_plane.record.format2 import MESSAGE
from control_plane.record.report import names_the_report
from control_plane.record.verifier import VerifiedEntry
from control_plane.runs.command import command_for
from control_plane.runs.jobs import job_between
from control_plane.runs.owed_reports import Duty
from control_plane.sandboxes.interface import Job
from control_plane.text import decode, quote_path


@dataclass(frozen=True)
class Candidate:
    """A landing that is to be merged."""

    landing: Landing
    evidence: str
    message: Message
    email: str | None
    asked_by: str | None  # The operator who queued it by hand.
    asked_at: datetime | None

    @classmethod
    def of(
        cls,
        store: ObjectStore,
        entry: VerifiedEntry,
        email_of: Callable[[str], str | None],
        asked_by: str | None,
        asked_at: datetime | None,
    ) -> Candidate:
        landing = entry.facts
        assert isinstance(landing, Landing)
        if MESSAGE in landing.entry_hashes():
            message = Message.parse(decode(ChainEntry.at(store, entry.commit).file(MESSAGE)))
        else:
            message = Message(default_title([(file.path, file.change) for file in landing.files]), "")
        return cls(landing, entry.commit, message, email_of(landing.proposer), asked_by, asked_at)


class Fit(NamedTuple):
    """How a change goes onto a tree."""

    tree: str
    objects: list[GitObject]
    conflicts: list[str]  # As `quote_path` gives them.
    reason: str | None = None  # If the conflict is not one of content.


def fit(bench: Workbench, config: Config, base_tree: str, onto: str, tree: str) -> Fit:
    merged = merge_trees(bench, base_tree, onto, tree)
    if merged.conflicts:
        return Fit(onto, [], [quote_path(path) for path in merged.conflicts])
    bench.add(merged.objects)
    # A rename on the branch can carry a change to another path, and two new names can collide.
    for breach in merge_breaches(bench, onto, merged.tree, config.branch.launcher, config.policy):
        return Fit(onto, [], [quote_path(breach.path)], f"{breach.cause}.")
    return Fit(merged.tree, merged.objects, [])


class Layer(NamedTuple):
    candidate: Candidate
    tree: str
    objects: list[GitObject]


Fits = dict[tuple[str, str], Fit]
"""By the tree below and the landing's tag."""


class Stack:
    def __init__(self, store: ObjectStore, config: Config, tip: str, earlier: Fits | None = None) -> None:
        self.tip, self.tip_tree, self.bench = tip, store.tree_of(tip), Workbench(store)
        self.layers: list[Layer] = []
        self.fits: Fits = {}
        self._config, self._earlier = config, earlier or {}

    def add(self, candidate: Candidate) -> Fit:
        """It becomes a layer unless it conflicts or changes nothing."""
        landing, below = candidate.landing, self.layers[-1].tree if self.layers else self.tip_tree
        found = self.fits[below, landing.tag] = self._earlier.get((below, landing.tag)) or fit(
            self.bench, self._config, self.bench.store.tree_of(landing.base), below, landing.tree
        )
        if found.tree != below:
            self.bench.add(found.objects)
            self.layers.append(Layer(candidate, found.tree, found.objects))
        return found

    def launchers(self, prefix: int) -> list[str]:
        """Those that must pass on a prefix's tree."""
        paths = [
            self._config.branch.launcher,
            *(layer.candidate.landing.launcher.path for layer in self.layers[:prefix]),
        ]
        return list(dict.fromkeys(filter(None, paths)))

    def command(self, prefix: int, launcher: str) -> list[str]:
        return command_for(self.bench, self.layers[prefix - 1].tree, launcher, self._config.launcher)

    def duty(self, prefix: int, launcher: str) -> Duty:
        return Duty(
            names_the_report(self.bench.file_at(self.layers[prefix - 1].tree, launcher)), self.tip_tree
        )

    def job(self, prefix: int, command: list[str]) -> Job:
        bench = Workbench(self.bench.store, self.objects(prefix))
        return job_between(bench, self.tip_tree, self.layers[prefix - 1].tree, command)

    def objects(self, prefix: int) -> Iterator[GitObject]:
        return (each for layer in self.layers[:prefix] for each in layer.objects)

    def counts_against(self, prefix: int, started_at: datetime) -> bool:
        """Whether a failure of that time stands. An operator who asks for a merge asks for a new try."""
        return all(started_at >= (layer.candidate.asked_at or started_at) for layer in self.layers[:prefix])
