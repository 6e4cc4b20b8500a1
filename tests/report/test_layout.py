from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import ConvexHull

from rulesift.report.graph_layout import lay_out
from rulesift.report.measure_charts import enclosing_ellipse
from rulesift.report.network import shortlist_network
from twins import sifted as made_up


def assert_apart_and_on_the_page(layout, sizes):
    centres, _, width, height = layout
    low, high = centres - sizes / 2, centres + sizes / 2
    assert (low > -1).all()
    assert (high < np.array([width, height]) + 1).all()
    for a, b in combinations(range(len(sizes)), 2):
        assert (high[a] <= low[b]).any() or (high[b] <= low[a]).any()


@settings(max_examples=20)
@given(st.integers(0, 999), st.integers(2, 25), st.integers(1, 40))
def test_no_box_covers_another_or_leaves_the_page(seed, n_boxes, n_edges):
    draw = np.random.default_rng(seed)
    edges = np.array([draw.choice(n_boxes, 2, replace=False) for _ in range(n_edges)])
    used, edges = np.unique(edges, return_inverse=True)
    sizes = draw.uniform(20, [200, 60], (len(used), 2))
    edges = edges.reshape(-1, 2).tolist()
    layout = lay_out(sizes, edges, 600)
    assert_apart_and_on_the_page(layout, sizes)
    for edge, curve in zip(edges, layout.curves, strict=True):
        assert (abs(curve[[0, -1]] - layout.centres[edge]) < sizes[edge] / 2 + 2).all()
    assert (lay_out(sizes, edges, 600).centres == layout.centres).all()


def test_a_crowd_around_one_item_still_finds_room():
    sizes = np.full((61, 2), [170.0, 52.0])
    layout = lay_out(sizes, [(leaf, 60) for leaf in range(60)], 1030)
    assert_apart_and_on_the_page(layout, sizes)
    assert layout.width <= 1030


def test_a_chain_that_is_too_long_for_the_page_runs_down_it():
    layout = lay_out(np.full((20, 2), [150.0, 40.0]), [(box, box + 1) for box in range(19)], 1030)
    assert layout.width <= 1030 and (np.diff(layout.centres[:, 1]) > 0).all()


def test_the_network_links_each_rule_to_its_own_items():
    picks = made_up.sifted(made_up.assessed_rules(list("abcdefgh"), 5)).shortlist.picks
    network = shortlist_network(picks)
    for pick, dot in network.dots:
        ends = [
            link.curve[-1] for link in network.links if link.predicts and abs(link.curve[0] - dot).max() < 14
        ]
        touched = [
            box for box in network.boxes for end in ends if (abs(end - box.centre) < box.size / 2 + 2).all()
        ]
        assert tuple(box.name for box in touched) == pick.rule.consequent
    assert len(network.links) == sum(len(pick.rule.antecedent) + 1 for pick in picks)


def test_a_network_of_long_rules_stops_at_the_most_links():
    picks = made_up.sifted(made_up.assessed_rules(list("abcdefghijklmnopqrstuvwxyz"), 20, 20)).shortlist.picks
    network = shortlist_network(picks)
    assert 100 < len(network.links) <= 120 and len(network.dots) == 6


@pytest.mark.parametrize(
    "points", [[(1, 1)], [(1, 1), (1, 1)], [(0, 0), (1, 2), (2, 4)], np.random.default_rng(0).random((9, 2))]
)
def test_an_ellipse_holds_all_of_its_points(points):
    points = np.array(points, float)
    outline = enclosing_ellipse(points, margin=0.05)
    assert ConvexHull(np.vstack([outline, points])).vertices.max() < len(outline)
    assert np.ptp(outline, axis=0).max() < 2 * np.ptp(points, axis=0).max() + 0.11


def test_a_long_name_is_wrapped_and_not_cut():
    names = [f"TOMATOES: STEWED, DICED AND CRUSHED, PRIVATE LABEL, {size} OZ TIN" for size in (14.5, 24.5)]
    network = shortlist_network(made_up.sifted(made_up.assessed_rules([*names, "a", "b"], 4)).shortlist.picks)
    assert all(" ".join(line for line, _ in box.lines) == box.name for box in network.boxes)
    assert set(names) & {box.name for box in network.boxes}
