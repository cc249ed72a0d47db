"""The members of the blend that learn from flagged bags."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from sklearn.tree import ExtraTreeRegressor

from pumacli.core.bags import Bags
from pumacli.core.numeric import sigmoid
from pumacli.methods.shared.members import Member, cross_fit, refitted
from pumacli.methods.shared.trees import export_trees
from pumacli.methods.task import Task
from pumacli.model.scorers.combined import Softened
from pumacli.model.scorers.forest import Forest
from pumacli.model.scorers.kernel import Kernel, kernel_matrix
from pumacli.model.scorers.pooling import max_pool

TREES, TREE_DEPTH, TREE_ROWS, MOST_SPLIT_FEATURES = 32, 14, 6000, 24
FLAGGED_CENTRES, UNFLAGGED_CENTRES, KERNEL_ROWS, KERNEL_PENALTY = 192, 64, 24_000, 0.02


def _some_bags(task: Task, bags: np.ndarray, rows: int, share: float, ratio: float) -> np.ndarray:
    """A `share` of the flagged among `bags`, and `ratio` unflagged ones for each, in about so many `rows` at most.

    Those that got a no are always there too: they are the ones that look like faults.
    """
    room = max(int(rows / task.bags.sizes.mean()), 8)
    flagged = bags[task.flagged[bags]]
    flagged = task.sample(flagged, min(int(np.ceil(share * len(flagged))), room // 3))
    unflagged = task.sample(bags[task.normal[bags]], min(max(60, int(ratio * len(flagged))), room - len(flagged)))
    dismissed = task.sample(bags[(task.answers[bags] >= 0) & ~task.flagged[bags]], room // 3)
    return np.concatenate([flagged, unflagged, dismissed])


def grow_trees(
    task: Task,
    read: Callable[[np.ndarray], np.ndarray],
    target: np.ndarray,
    bags: np.ndarray,
    leaf: int,
    share: float,
    ratio: float,
) -> Forest:
    """Each tree sees whole bags, so that none is rewarded for recognising a bag by its other rows.

    `read` gives the features of some rows, and a split tries about this `share` of them.
    """
    trees, state = [], np.random.RandomState(task.seed())
    samples = [task.bags.rows_of(_some_bags(task, bags, TREE_ROWS, 0.8, ratio)) for _ in range(TREES)]
    sampled = np.unique(np.concatenate(samples))
    x = read(sampled)
    features = max(int(max(np.sqrt(x.shape[1]), min(share * x.shape[1], MOST_SPLIT_FEATURES))), 1)
    for rows in samples:
        tree = ExtraTreeRegressor(
            min_samples_leaf=leaf, max_features=features, max_depth=TREE_DEPTH, random_state=state
        )
        own = x.T.take(np.searchsorted(sampled, rows), axis=1).T  # column by column, as a split reads them
        trees.append(tree.fit(own, target[rows], check_input=False).tree_)
    return export_trees(trees, [tree.value[:, 0, 0] for tree in trees])


def extra_trees(task: Task, target: np.ndarray, leaf: int, feature_share: float, ratio: float) -> Member:
    """The last forest is no larger than those of the folds, or it would be calmer than its threshold supposes."""

    def read(rows: np.ndarray) -> np.ndarray:
        return np.asfortranarray(task.bags.x[rows])

    return refitted(task, lambda bags: grow_trees(task, read, target, bags, leaf, feature_share, ratio))


def bag_loss(parameters: np.ndarray, bags: Bags, flagged: np.ndarray, penalty: float) -> tuple[float, np.ndarray]:
    """Logistic loss on the log-mean-exp of each bag's linear scores, both classes weighted alike; and its gradient."""
    bias, weights = parameters[0], parameters[1:]
    scores = (bags.x @ weights.astype(bags.x.dtype)).astype(np.float64)
    top = max_pool(scores, bags.offsets)
    exponentials = np.exp(scores - top[bags.row_bag])
    totals = np.add.reduceat(exponentials, bags.offsets[:-1])
    logits = top + np.log(totals / bags.sizes) + bias
    weight = np.where(flagged, 1, flagged.sum() / max((~flagged).sum(), 1))
    loss = weight @ (np.logaddexp(0, logits) - flagged * logits) + penalty / 2 * weights @ weights
    by_logit = weight * (sigmoid(logits) - flagged)
    by_weights = (exponentials * (by_logit / totals)[bags.row_bag]).astype(bags.x.dtype) @ bags.x + penalty * weights
    return loss, np.append(by_logit.sum(), by_weights)


def kernel_model(task: Task) -> Member:
    """Gaussian bumps, mostly around flagged rows, in a basis where the kernel's norm is the plain one."""
    x = task.bags.x
    sides = ((task.flagged_rows, FLAGGED_CENTRES), (~task.flagged_rows, UNFLAGGED_CENTRES))
    centres = np.arcsinh(x[np.concatenate([task.sample(np.flatnonzero(side), most) for side, most in sides])])
    bags = _some_bags(task, np.arange(len(task.bags)), KERNEL_ROWS, 1, len(task.bags))
    part = task.take(bags)
    softened = np.arcsinh(part.bags.x.astype(np.float64))
    gamma = float(1 / max(softened.var(axis=0).sum(), 1e-6))
    strengths, directions = np.linalg.eigh(kernel_matrix(centres.astype(np.float64), centres, "gaussian", gamma))
    basis = directions[:, strengths > 1e-4] / np.sqrt(strengths[strengths > 1e-4])
    features = kernel_matrix(softened, centres, "gaussian", gamma) @ basis
    middle = features.mean(axis=0)
    mapped = Bags((features - middle).astype(np.float32), part.bags.offsets)

    def as_scorer(weights: np.ndarray) -> Softened:
        return Softened(Kernel("gaussian", centres, basis @ weights, float(-middle @ weights), gamma))

    solutions = []

    def fit(outside: np.ndarray) -> Softened:
        used = np.flatnonzero(np.isin(bags, outside))
        arguments = mapped.take(used), part.flagged[used], KERNEL_PENALTY
        start = np.zeros(basis.shape[1] + 1)
        solutions.append(minimize(bag_loss, start, arguments, "L-BFGS-B", jac=True, options={"maxiter": 40}).x[1:])
        return as_scorer(solutions[-1])

    _, held_out = cross_fit(task, fit)
    return Member(as_scorer(np.mean(solutions, axis=0)), held_out)
