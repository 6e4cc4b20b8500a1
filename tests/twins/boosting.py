"""Growing rules by cosine, voting, and fitting strengths: by trying every condition, and with SciPy.

A row is a tuple of codes, in which 0 is missing. A rule is a list of (column, set of codes).
"""

import math

from scipy.optimize import minimize


def matching(rows, conditions):
    return {at for at, row in enumerate(rows) if all(row[column] in codes for column, codes in conditions)}


def shares_of(scores):
    odds = [math.exp(score) for score in scores]
    return [each / sum(odds) for each in odds]


class Residuals:
    """What the votes so far leave unexplained of one class."""

    def __init__(self, targets, scores, weights, label, ridge):
        shares = [shares_of(row)[label] for row in scores]
        self.left = [(t[label] - p) * w for t, p, w in zip(targets, shares, weights, strict=True)]
        self.doubt = [p * (1 - p) * w for p, w in zip(shares, weights, strict=True)]
        self.ridge = ridge * (4 * sum(self.doubt) / len(weights) + 1e-4)
        self.chance = sum(each**2 for each in self.left) / sum(self.doubt)

    def step(self, covered):
        return sum(self.left[at] for at in covered) / (sum(self.doubt[at] for at in covered) + self.ridge)

    def score(self, covered):
        """The squared cosine, but for a factor that all rules share."""
        return max(self.step(covered), 0) * sum(self.left[at] for at in covered)


def conditions_on(rows, covered, column, n_levels, is_ordered, residuals):
    """Every set of codes that a condition may accept, with the number of categories that it pays for."""
    levels = list(range(1, n_levels + 1))
    if is_ordered:
        runs = [(levels[:end], 0) for end in range(n_levels)]
    elif n_levels <= 10:
        runs = [([], 0), *(([level], 0) for level in levels)]
    else:
        levels.sort(key=lambda level: -residuals.step({at for at in covered if rows[at][column] == level}))
        runs = [(levels[:end], max(min(end, n_levels - end) - 1, 0)) for end in range(n_levels)]
    for run, n_charged in runs:
        for codes in (set(run), set(levels) - set(run)):
            yield codes, n_charged
            if run or not codes:
                yield codes | {0}, n_charged


def best_next_score(rows, covered, columns, residuals):
    """The highest score that one more condition gives. `columns` are (number of levels, is ordered)."""
    return max(
        residuals.score(covered & matching(rows, [(column, codes)])) - n_charged * residuals.chance
        for column, shape in enumerate(columns)
        for codes, n_charged in conditions_on(rows, covered, column, *shape, residuals)
    )


def voters(rows, rules, labels, strengths, top_rules):
    """For each row, the strongest matching rules of each class. Ties go to the earlier rule."""
    covered = [matching(rows, rule) for rule in rules]
    ranked = sorted(
        (rule for rule in range(len(rules)) if strengths[rule]), key=lambda rule: -strengths[rule]
    )
    return [
        {
            rule
            for label in set(labels)
            for rule in [rule for rule in ranked if labels[rule] == label and at in covered[rule]][:top_rules]
        }
        for at in range(len(rows))
    ]


def penalised_loss(values, row_voters, labels, targets, weights, ridge):
    """`values` are the classes' head starts, and then the rules' strengths."""
    n_classes = len(targets[0])
    loss = ridge * sum(strength**2 for strength in values[n_classes:]) / 2
    for rules, target, weight in zip(row_voters, targets, weights, strict=True):
        scores = list(values[:n_classes])
        for rule in rules:
            scores[labels[rule]] += values[n_classes + rule]
        loss -= weight * sum(t * math.log(p) for t, p in zip(target, shares_of(scores), strict=True))
    return loss


def least_loss(is_in, *problem):
    """Over all head starts, and all strengths from zero up of the rules that are in."""
    n_classes = len(problem[2][0])
    bounds = [(None, None)] * n_classes + [(0, None if each else 0) for each in is_in]
    return minimize(penalised_loss, [0.0] * len(bounds), problem, bounds=bounds, tol=1e-12).fun
