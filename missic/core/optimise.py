"""Climbing to a maximum: EM, plain and accelerated, and the restarts around it."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..arrays import EPSILON, Array
from .model import EMModel
from .run import LIMIT_REACHED, Options, Run

COLLAPSED = (
    "a variance collapsed toward zero, where the likelihood has no maximum: too few distinct "
    "complete observations support it, so use a smaller model or another start"
)
FELL = (
    "the log-likelihood fell during an EM step, which cannot happen in a correct EM: "
    "look for a fault in e_step, m_step or loglik"
)
LEFT_THE_SPACE = (
    "an EM step gave parameters at which Q or the log-likelihood is not finite "
    "(a variance or a weight may have collapsed to zero)"
)


class _Point(NamedTuple):
    theta: Array
    stats: Any
    loglik: float


def maximise(model: EMModel, options: Options, first: Run | None = None) -> Run:
    """Climb from the model's start and from its other ones, and keep the highest sound run.

    ``first`` is the run from its start, if that has been made already.
    """
    best = first or _climb(model, model.start, options)
    for start in model.other_starts:
        # Most other starts only find the same top again, so they stop early unless they lead.
        scout = _climb(model, start, replace(options, tol=max(options.tol, 1e-4)))
        lead = scout.logliks[-1] - best.logliks[-1]
        if best.problem or lead > model.rounding_error(best.thetas[-1], 0):
            rival = _climb(model, scout.thetas[-1], options)
            is_lower = rival.logliks[-1] < best.logliks[-1] - 1e-6
            if not rival.problem and (best.problem in (COLLAPSED, LEFT_THE_SPACE) or not is_lower):
                best = rival
    return best


def _climb(model: EMModel, start: Array, options: Options) -> Run:
    run = model.fast_climb(start, options) if options.method == "accelerated" else None
    run = run or _iterate_em(model, start, options)
    if model.has_collapsed(run):
        run.problem = COLLAPSED
    return run


def _visit(model: EMModel, run: Run, theta: Array) -> _Point:
    run.e_steps += 1
    return _Point(theta, *model.e_step_and_loglik(theta))


def _iterate_em(model: EMModel, start: Array, options: Options) -> Run:
    """Iterate EM from ``start`` until a step is below ``tol`` complete-data standard errors.

    The accelerated method is SQUAREM (Varadhan and Roland 2008): two steps give a direction,
    and a jump along it is kept only if the likelihood does not fall.
    """
    run = Run([start], [])
    point = _visit(model, run, start)
    run.logliks.append(point.loglik)
    run.problem = LEFT_THE_SPACE if point.loglik == -math.inf else None
    reach, smallest, stalled, is_done = 4.0, math.inf, 0, False
    while not (run.problem or is_done):
        if run.e_steps >= options.max_iter:
            run.problem = LIMIT_REACHED
            break
        after = _visit(model, run, model.argmax_q(point.stats))
        if after.loglik == -math.inf:
            run.problem = LEFT_THE_SPACE
            break
        if len(run.thetas) == 1:
            scale = model.step_scale(after.theta)
            resolution = options.tol * scale + 8 * EPSILON * np.abs(after.theta)
        size = float((np.abs(after.theta - point.theta) / resolution).max())
        # Inexact steps jitter around the maximum and never meet the tolerance.
        smallest, stalled = (size, 0) if size < smallest else (smallest, stalled + 1)
        is_still = size <= 1 or (stalled > 50 and size * options.tol < 1e-4)
        gain = after.loglik - point.loglik
        noise = model.rounding_error(after.theta, after.loglik) if is_still or gain < 0 else 0.0
        is_done = is_still and not gain > noise
        if gain < -noise:
            run.problem = FELL
        elif options.method != "em" and not is_done and run.e_steps + 2 <= options.max_iter:
            after, reach = _extrapolate(model, run, point, after, scale, reach)
        point = after
        run.thetas.append(point.theta)
        run.logliks.append(point.loglik)
    return run


def _extrapolate(
    model: EMModel, run: Run, before: _Point, after: _Point, scale: Array, reach: float
) -> tuple[_Point, float]:
    """Try one SQUAREM jump of at most ``reach`` steps; return the next point and reach."""
    step = after.theta - before.theta
    bend = model.argmax_q(after.stats) - after.theta - step
    step_size, bend_size = _norm(step / scale), _norm(bend / scale)
    length = reach if step_size >= reach * bend_size else max(step_size / bend_size, 1.0)
    jump = _visit(model, run, before.theta + 2 * length * step + length**2 * bend)
    if jump.loglik != -math.inf:
        landing = _visit(model, run, model.argmax_q(jump.stats))
        if math.isnan(landing.loglik):
            # With no likelihood to compare, trust a jump that EM does not run away from.
            is_better = _norm((landing.theta - jump.theta) / scale) <= max(step_size, 1.0)
        else:
            is_better = landing.loglik >= after.loglik - 64 * EPSILON * abs(after.loglik)
        if is_better:
            return landing, 4 * reach if length == reach else reach
    return after, max(length / 4, 1.0)


def _norm(vector: Array) -> float:
    return math.hypot(*vector.tolist())
