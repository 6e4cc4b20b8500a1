"""What each default measure rewards, for a reader who does not know the measures. The grouping is ours."""

_REWARDS = {
    "how rarely it fails": (
        "causal_confidence causal_confirmed_confidence confidence conviction eii eii2 ipee laplace tic "
        "descriptive_confirmed_confidence example_counterexample loevinger sebag_schoenauer"
    ),
    "how much likelier it makes its right side": (
        "added_value dependency lift odds_multiplier odds_ratio putative_causal_dependency yule_q yule_y"
    ),
    "how seldom one side comes without the other": (
        "causal_confirm causal_support collective_strength cosine f_measure jaccard kappa "
        "least_contradiction mutual_information phi"
    ),
    "how often it holds": "descriptive_confirm support",
    "being both common and strong": "gini_index j_measure klosgen rule_interest",
    "how far beyond chance it is": "implication_index implication_intensity lerman",
}

REWARDED = {measure: reason for reason, measures in _REWARDS.items() for measure in measures.split()}
