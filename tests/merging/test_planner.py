"""The planner, driven through generated histories by a model of the queue."""

from hypothesis import given
from hypothesis import strategies as st

from control_plane.merging.planner import plan
from tests.effort import examples

CHANGES = st.integers(0, 11)
# Each set fails together, unless a tree also holds the change that mends it.
FAULTS = st.lists(st.tuples(st.frozensets(CHANGES, min_size=1, max_size=3), st.none() | CHANGES), max_size=4)


class Model:
    """A tree is the set of changes that it holds."""

    def __init__(self, faults, sandboxes):
        self.faults, self.sandboxes = faults, sandboxes
        self.tip, self.queue, self.merged, self.rejected = frozenset(), [], [], []
        self.results, self.running, self.started = {}, [], 0

    def passes(self, tree):
        return not any(together <= tree and mender not in tree for together, mender in self.faults)

    def status(self, tree):
        if tree in self.results:
            return "passed" if self.results[tree] else "failed"
        return "running" if tree in self.running else "untested"

    def settle(self):
        while True:
            trees = [self.tip.union(self.queue[: count + 1]) for count in range(len(self.queue))]
            planned = plan([self.status(tree) for tree in trees], self.sandboxes)
            if planned.advance:
                self.tip = trees[planned.advance - 1]
                assert self.results[self.tip] is True
                self.merged += self.queue[: planned.advance]
                del self.queue[: planned.advance]
            elif planned.reject:
                assert self.results[trees[0]] is False
                self.rejected.append(self.queue.pop(0))
            else:
                break
        wanted = [trees[number - 1] for number in planned.test]
        assert len(set(wanted)) == len(wanted) <= self.sandboxes
        assert not set(wanted) & self.results.keys()
        assert bool(wanted) == bool(self.queue)
        self.started += len(set(wanted) - set(self.running))
        self.running = wanted

    def finish(self, which):
        tree = self.running.pop(which % len(self.running))
        self.results[tree] = self.passes(tree)


@examples(500)
@given(FAULTS, st.integers(1, 4), st.randoms(use_true_random=False))
def test_the_branch_has_always_passed_and_each_change_is_settled_once(faults, sandboxes, chance):
    model, waiting = Model(faults, sandboxes), list(range(12))
    for step in range(1000):
        event = chance.choice(["arrive"] * 4 + ["finish"] * 4 + (["hand"] if step < 20 else []))
        if event == "hand":
            model.tip |= {f"by hand {step}"}
        elif waiting and (event == "arrive" or not model.running):
            model.queue.append(waiting.pop(0))
        elif model.running:
            model.finish(chance.randrange(4))
        else:
            break
        model.settle()
    assert sorted(model.merged + model.rejected) == list(range(12))
    assert model.merged == sorted(model.merged)
    assert set(model.rejected) <= {change for together, _ in faults for change in together}


def runs_for(faults, sandboxes):
    model = Model([(frozenset(each), None) for each in faults], sandboxes)
    model.queue = list(range(20))
    model.settle()
    while model.queue:
        model.finish(0)
        model.settle()
    return model


def test_twenty_good_changes_take_one_run():
    assert runs_for([], 1).started == 1


def test_of_two_that_clash_the_later_is_found_by_halving():
    for later in range(1, 20):
        model = runs_for([{0, later}], 1)
        assert model.rejected == [later]
        assert model.started <= 8
