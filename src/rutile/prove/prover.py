"""The prover's entry: tries for the most general proof first, and then for ones that assume more of the launch."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Iterable
from typing import NamedTuple

from rutile.diagnostics.errors import RaceError, SafetyError, blame_launch
from rutile.ir import analysis, ops
from rutile.ir.types import SHARED_SPACES
from rutile.prove import reports
from rutile.prove.algebra import terms
from rutile.prove.algebra.rewriting import show
from rutile.prove.budget import Budget, Exhausted
from rutile.prove.decide.decider import Decider
from rutile.prove.decide.solver import Solver
from rutile.prove.divergence import find_splits
from rutile.prove.premises import Premises, positions_in
from rutile.prove.proof import Numbers, Proof
from rutile.prove.quiet_loads import with_plain_loads
from rutile.prove.races import Conflict, Races
from rutile.prove.recording import record
from rutile.prove.tensor.counts import find_imbalances
from rutile.prove.tensor.view import View, view_of
from rutile.prove.tickets import TicketCheck
from rutile.prove.trace.relevance import Relevance
from rutile.prove.trace.walk import Walk

_MOST_CONFLICTS_EXAMINED = 4


class _Attempt(NamedTuple):
    walk: Walk
    decider: Decider


class _Cause(NamedTuple):
    """What about a launch makes the kernel race."""

    note: str
    help: str | None = None


def prove(kernel: ops.Kernel, numbers: Numbers, any_sign: frozenset[int] | None = None) -> Proof:
    """A proof that holds for this launch, or else a `SafetyError`.

    With `any_sign` the launch is made up, to find a wide proof. The scalars at those positions then keep no sign, and
    neither a proof for its numbers alone nor a counterexample is looked for.
    """
    try:
        return _prove(kernel, numbers, any_sign)
    except SafetyError:
        for twin in with_plain_loads(kernel):
            with contextlib.suppress(SafetyError):
                return _prove(twin, numbers, any_sign)
        raise


def _prove(kernel: ops.Kernel, numbers: Numbers, any_sign: frozenset[int] | None) -> Proof:
    terms.start_afresh()
    prover = _Prover(kernel, numbers, any_sign)
    try:
        return prover.run()
    except (Exhausted, RecursionError):
        raise prover.refusal or reports.exhaustion_error(kernel, prover.conflict) from None
    except SafetyError:
        raise
    except Exception as error:  # whatever went wrong, nothing is proved
        raise reports.failure_error(kernel, error) from error
    finally:
        terms.start_afresh()


class _Prover:
    def __init__(self, kernel: ops.Kernel, numbers: Numbers, any_sign: frozenset[int] | None) -> None:
        self._as_written, self._numbers, self._any_sign = kernel, numbers, any_sign
        self._cause: _Cause | None = None
        self._budget = Budget()
        self._solver = Solver(self._budget)
        self._assumed: set[ops.Op] = set()
        self._pinned_for_counts: frozenset[int] = frozenset()
        self.conflict: Conflict | None = None  # the last that stood in the way
        self.refusal: SafetyError | None = None  # the best so far

    @functools.cached_property
    def _view(self) -> View:
        return view_of(self._as_written)

    @property
    def _kernel(self) -> ops.Kernel:
        return self._view.kernel

    @functools.cached_property
    def _relevance(self) -> Relevance:
        return Relevance(self._kernel)

    def run(self) -> Proof:
        pinned: frozenset[int] = frozenset()
        limits_entries, latent = False, None
        while True:
            attempt = self._attempt(pinned, limits_entries, is_last=False)
            self.conflict = conflict = next(Races(*attempt).find(), None)
            if conflict is None:
                break
            query = conflict.query
            indices = [*conflict.first.access.index, *conflict.second.access.index]
            may_wrap = terms.mentioned([*indices, *query.first.conditions, *query.second.conditions]) & terms.WRAPS
            if may_wrap and not limits_entries and any(array.promise for array in self._kernel.arrays):
                limits_entries = True
                continue
            if not pinned:
                self._cause = self._cause or self._blame(conflict, attempt)
                latent = self._latent_race(conflict, attempt)
            if pinned or not (pinned := positions_in(indices).union(attempt.walk.unrollable_with)):
                attempt = self._last_attempt(limits_entries)
                break
        if latent:
            raise latent
        return record(attempt.walk.premises, self._ticket_checks(attempt.decider))

    def _attempt(self, pinned: frozenset[int], limits_entries: bool, *, is_last: bool) -> _Attempt:
        """Walks the kernel, and proves it free of divergence, and its pipelines balanced."""
        while True:
            pinned |= self._pinned_for_counts
            premises = Premises(self._kernel, self._numbers, pinned, limits_entries, self._any_sign or frozenset())
            walk = Walk(self._kernel, self._relevance, premises, frozenset(self._assumed), self._budget)
            attempt = _Attempt(walk, Decider(walk, self._solver, is_last))
            for split in find_splits(*attempt):
                if not split.wait.op.waiver:
                    raise reports.divergence_error(split, *attempt)
                self._assumed.add(split.wait.op)
            if len(self._assumed) > len(walk.assumed):
                continue
            if (imbalance := next(find_imbalances(*attempt), None)) is None:
                return attempt
            if self._any_sign is not None:
                raise SafetyError("there is no wide proof")
            if imbalance.positions <= pinned:
                raise reports.imbalance_error(imbalance, *attempt)
            self._pinned_for_counts |= imbalance.positions

    def _last_attempt(self, limits_entries: bool) -> _Attempt:
        """With the launch's own numbers, most products are linear and a counterexample is a real one."""
        if self._any_sign is not None:
            raise SafetyError("there is no wide proof")
        attempt = self._attempt(frozenset(range(len(self._numbers))), limits_entries, is_last=True)
        for self.conflict in itertools.islice(Races(*attempt).find(), _MOST_CONFLICTS_EXAMINED):
            error = reports.race_error(self.conflict, *attempt)
            if cause := (isinstance(error, RaceError) and self._unread_axis(self.conflict)) or self._cause:
                error = blame_launch(error, *cause)
            if isinstance(error, RaceError):
                raise error
            self.refusal = self.refusal or error
        if self.refusal:
            raise self.refusal
        return attempt

    def _blame(self, conflict: Conflict, attempt: _Attempt) -> _Cause | None:
        """What in this launch may be the cause: best, a precondition that it misses."""
        premises = attempt.walk.premises
        missed = attempt.decider.missed_premises(conflict.query)
        first, second = conflict.first.access, conflict.second.access
        indices = [*first.index, *second.index]

        def values(positions: Iterable[int]) -> str:
            return "in this launch " + ", ".join(
                f"`{premises.names[at]}` is {self._numbers[at]}" for at in sorted(positions)
            )

        if missed:
            wanted = " and ".join(f"`{show(condition)}`" for condition in missed)
            return _Cause(values(positions_in(missed)), f"these accesses are safe in a launch with {wanted}")
        arithmetic = terms.subterms(indices, lambda term: term.op != "apply")
        for term in arithmetic:
            if term.op == "wrap" and term.data.bits >= 32 and not term.mentions & terms.OPAQUE:
                return _Cause(f"with this grid and these arguments, the index overflows {term.data}")
        is_one_statement = first.op.span.line == second.op.span.line
        scalars = [at for at in positions_in(indices) if premises.is_scalar(at)]
        is_plain = not terms.mentioned(indices) & terms.OPAQUE
        return (
            _Cause(values(scalars))
            if scalars and is_plain and (is_one_statement or conflict.is_between_blocks)
            else None
        )

    def _unread_axis(self, conflict: Conflict) -> _Cause | None:
        blocks = self._numbers[0]
        if not conflict.is_between_blocks or blocks == 1 or 0 in analysis.grid_axes_read(self._kernel):
            return None
        note = f"the grid has {blocks} blocks along x, but `{self._kernel.name}` never reads `block.idx.x`"
        is_atomic = isinstance(conflict.first.access.op, ops.Atomic)
        return _Cause(note, None if is_atomic else "launch one block, or index by `thread.index_1d()`")

    def _latent_race(self, conflict: Conflict, attempt: _Attempt) -> SafetyError | None:
        """A barrier that is missing between two turns is a bug even in a launch whose loop has only one."""
        first, second = conflict.first.access, conflict.second.access
        indices, paths = [*first.index, *second.index], [*first.state.path, *second.state.path]
        if not conflict.crosses_turns or first.allocation.array_type.space not in SHARED_SPACES:
            return None
        if positions_in(indices) or terms.mentioned([*indices, *paths]) & (terms.OPAQUE | terms.WRAPS):
            return None
        error = reports.race_error(conflict, *attempt)
        return error if isinstance(error, RaceError) else None

    def _ticket_checks(self, decider: Decider) -> list[TicketCheck]:
        positions = {op: at for at, op in enumerate(self._view.as_written)} if decider.counters else {}
        return [
            TicketCheck(positions[op], decider.axioms.protocol(cell) == "rising", from_zero)
            for cell, from_zero in decider.counters.items()
            for op in self._relevance.writers[cell]
            if isinstance(op, ops.Atomic)
        ]
