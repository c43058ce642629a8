"""The Metropolis loop, written once and compiled for each move and problem."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..genes import copy
from ..ledger import ENERGY, EVALUATIONS, TARGET, UNSCORED, Ledger, must_wait, note, penalised
from ..runtime.compiling import Array, inline
from ..runtime.numba_internals import Function, borrow
from ..runtime.streams import bits, move_stream, uniform
from .moves import Walker

ACCEPTED, IMPROVED, LAST_CHANGE, LAST_VIOLATION = range(4)

# The cost of noting every record would outgrow a sweep's, so larger states are noted once a sweep.
WATCHED_BYTES = 32768

# -ln u at the edges of 256 equal bins of u: the bin alone settles nearly every decision.
_THRESHOLDS = np.append(np.inf, -np.log(np.arange(1, 257) / 256))


class Chains(NamedTuple):
    """An island's replicas, a row each."""

    states: Array
    caches: Array
    scores: Array  # (energy, violation)
    betas: Array  # each replica's own factor on the schedule's β
    trial: Array
    rng: Array
    tally: Array  # indexed by ACCEPTED ... LAST_VIOLATION


class StepBlock(NamedTuple):
    """A run of steps that each replica takes in turn, with one move."""

    length: int
    first_site: int
    sweep: int


@inline
def accepts(cost: float, rng: Array) -> bool:
    """True with probability min(1, exp(-cost)); never for NaN."""
    bin_ = bits(rng) >> np.uint64(56)
    if cost >= _THRESHOLDS[bin_]:
        return False
    if cost <= _THRESHOLDS[bin_ + np.uint64(1)]:
        return True
    return (float(bin_) + uniform(rng)) / 256 < math.exp(-cost)


@inline
def nothing(walker: Walker, detail: Any) -> float:
    return 0.0


def metropolis(
    propose: Function,
    apply: Function,
    log_ratio: Function,
    learn: Function,
    measure: Function,
    refresh: Function,
    keep_in_bounds: Function,
    accept: Function,
    style: str,
) -> Function:
    """The loop for one move.

    Its `style` is "change" (it prices itself), "recount" (it has an `apply`, but the result is scored
    in full), "trial" (it changes walker.x), or "mutation" (it takes x and rng alone).
    """
    in_full, recount = style != "change", style == "recount"
    on_trial, mutation = style in ("trial", "mutation"), style == "mutation"

    def walk(
        chains: Chains,
        memories: Array,
        ledger: Ledger,
        block: StepBlock,
        schedule: Array,
        done: int,
        until: int,
        extras: Any,
    ) -> int:
        """Take steps `done` to `until` of the block, counted over all replicas; return how far it got."""
        for_propose, for_apply, for_ratio, for_learn, for_measure, bounds, for_refresh = extras
        rng, rng_before, trial, tally = borrow(chains.rng), borrow(chains.rng), chains.trial, chains.tally
        move_stream(chains.rng, rng)
        watched = trial.nbytes <= WATCHED_BYTES
        while done < until and not must_wait(ledger):
            replica, offset = divmod(done, block.length)
            sweeps, first = divmod(block.first_site + offset, block.sweep)
            last = first + min(block.sweep - first, block.length - offset, until - done)
            x, cache, memory = chains.states[replica], chains.caches[replica], memories[replica]
            energy, violation = chains.scores[replica, 0], chains.scores[replica, 1]
            beta = min(max(schedule[sweeps] * chains.betas[replica], 1e-300), 1e300)
            record = ledger.values[ENERGY] if watched else -math.inf
            at_record, accepted, improved, change, site = False, 0, 0, 0.0, first
            while site < last:
                walker = Walker(trial if in_full else x, rng, site, cache, memory)
                site += 1
                if in_full:
                    copy(x, trial)
                    move_stream(rng, rng_before)
                if mutation:
                    step = propose(trial, rng, *for_propose)
                elif on_trial:
                    step = propose(walker, *for_propose)
                else:
                    change, step = propose(walker, *for_propose)
                correction = log_ratio(walker, step, *for_ratio)
                if correction == -math.inf:  # there is no way back, so it need not be scored
                    taken = False
                elif in_full:
                    if recount:
                        apply(walker, step, *for_apply)
                    keep_in_bounds(trial, bounds)
                    new_energy, new_violation, cost = measure(trial, for_measure)
                    if cost == UNSCORED:
                        move_stream(rng_before, rng)
                        refresh(x, cache, *for_refresh)
                        site -= 1
                        break
                    new_energy, new_violation = note(ledger, trial, new_energy, new_violation, cost)
                    before, after = penalised(ledger, energy, violation), penalised(ledger, new_energy, new_violation)
                    change = 0.0 if before == after else after - before
                    taken = accept(beta * change - correction, rng)
                    tally[LAST_VIOLATION] = new_violation - violation
                    if taken:
                        copy(trial, x)
                        energy, violation = new_energy, new_violation
                    if taken or recount:
                        refresh(x, cache, *for_refresh)
                elif energy == math.inf:  # a change says nothing about an infinite energy
                    taken = True
                    apply(walker, step, *for_apply)
                    energy, _ = note(ledger, x, measure(x, for_measure)[0], 0.0, 0)
                    record = min(record, energy)
                else:
                    taken = accept(beta * change - correction, rng)
                    if taken:
                        if at_record and energy + change >= energy:  # copy a record only on leaving it
                            note(ledger, x, energy, 0.0, 0)
                        apply(walker, step, *for_apply)
                        energy += change
                        at_record = energy < record
                        if at_record:
                            record = energy
                            if energy <= ledger.values[TARGET]:
                                last = site
                if taken:
                    accepted += 1
                    improved += change < 0
                learn(walker, taken, *for_learn)
                if in_full and must_wait(ledger):
                    break
            if not in_full:
                ledger.counts[EVALUATIONS] += site - first
                if at_record or (not watched and site == block.sweep):
                    note(ledger, x, energy, 0.0, 0)
            chains.scores[replica, 0], chains.scores[replica, 1] = energy, violation
            tally[ACCEPTED] += accepted
            tally[IMPROVED] += improved
            tally[LAST_CHANGE] = change
            done += site - first
        move_stream(rng, chains.rng)
        return done

    return walk
