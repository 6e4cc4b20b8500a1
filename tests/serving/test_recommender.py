"""A stored recommender, its look-up without Spark, and the next basket."""

import subprocess
import sys

import pandas as pd
import pytest

import rulesift
from rulesift.serving import Recommender
from twins.shops import SHOPS, assert_same_rows

LINES = {"basket": "order", "item": "item"}
WITHOUT_SPARK = """
import sys
sys.modules["pyspark"] = None
from rulesift.serving import Recommender
print(Recommender.load(sys.argv[1]).recommend([sys.argv[2]], top=1)[0]["item"])
"""


@pytest.fixture(scope="module")
def shop(spark, tmp_path_factory):
    lines, patterns = SHOPS["shop_log"](0, n_patterns=3, n_customers=300)
    lines = lines.assign(
        name=lines["item"].str.upper() + "!", date=lines["date"] + pd.to_timedelta(lines["order"], "s")
    )
    mined = rulesift.mine(lines, item_name="name", max_length=3, min_count=20, measures="lift", **LINES)
    rulesift.recommend(mined).save(folder := tmp_path_factory.mktemp("shop") / "recommender")
    return lines, patterns, mined, folder


def test_it_gives_what_learning_anew_gives(shop):
    lines, _, mined, folder = shop
    new = lines[lines["order"] < 200]
    assert_same_rows(*(rulesift.recommend(each, new, **LINES) for each in (folder, mined)))


def test_a_look_up_equals_the_batch_job_also_for_an_empty_basket(shop):
    lines, _, _, folder = shop
    new = lines[lines["order"] % 50 == 0][["order", "item", "customer_id"]]
    new = new.assign(item=new["item"].str.title().where(new["order"] % 150 > 0))
    batch = rulesift.recommend(folder, new, history=lines, fill=True, **LINES).toPandas().sort_values("rank")
    batch, recommender = batch.astype(object).where(batch.notna(), None), Recommender.load(folder)
    for order, basket in new.groupby("order"):
        earlier = (
            lines[(lines.customer_id == basket.customer_id.iloc[0]).fillna(False)]
            .groupby("order")["item"]
            .agg(list)
        )
        offers = recommender.recommend(basket["item"].dropna(), history=earlier, fill=True)
        expected = batch[batch["order"] == order][["item", "score", "because", "item_code"]]
        assert len(offers) == 5 and list(map(vars, offers)) == expected.to_dict("records")
        assert basket["item"].notna().any() or earlier.empty or offers[0].because == "bought before"


def test_it_needs_no_pyspark_and_has_each_items_list(shop):
    _, patterns, _, folder = shop
    one, other = sorted(patterns[0])
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_SPARK, folder, one], text=True)
    top_items = pd.read_parquet(folder / "top_items").query("code == @one and rank == 1")
    assert [printed.strip()] == list(top_items["item"]) == [f"{other.upper()}!"]
    assert list(rulesift.open(folder).weights.columns) == ["antecedent", "item", "weight"]


def test_the_next_basket_equals_pandas(shop):
    lines, _, _, folder = shop
    found = rulesift.recommend(folder, history=lines, evaluate=True, **LINES)
    decay, prior, power = (
        found.record["recommending"][name] for name in ("decay", "prior_trips", "size_power")
    )
    supports, offers = lines.groupby("item").size() / lines["order"].nunique(), found.toPandas()
    assert offers.customer_id.nunique() == lines.customer_id.nunique()
    for customer, own in list(lines.groupby("customer_id"))[:20]:
        weights = decay ** (own["date"].rank(method="dense", ascending=False) - 1)
        weights *= (own.groupby("order")["item"].transform("size") / 10) ** power
        scores = weights.groupby(own["item"]).sum().add(prior * supports, fill_value=0)
        scores /= weights.groupby(own["order"]).first().sum() + prior
        assert list(offers[offers.customer_id == str(customer)].score) == pytest.approx(
            list(scores.nlargest(5))
        )
    recalls, ties = [], supports.sort_index().rank(method="first", ascending=False) / 1e6
    for _, own in lines.groupby("customer_id"):
        is_last = own["date"] == own["date"].max()
        if not is_last.all():
            commonest = own[~is_last].groupby("item").size().sub(ties, fill_value=0).nlargest(5)
            recalls.append(own["item"][is_last].isin(commonest.index).mean())
    assert found.evaluation.customers == len(recalls)
    assert found.evaluation.baseline_recall == pytest.approx(sum(recalls) / len(recalls))


def test_new_only_offers_what_was_never_bought(rulesift_cli, shop, tmp_path):
    lines, _, _, folder = shop
    lines.to_parquet(log := tmp_path / "log.parquet")
    options = ["--history", log, "--basket", "order", "--item", "item", "--new-only", "--evaluate"]
    code, printed, errors = rulesift_cli("recommend", folder, *options, "--out", tmp_path / "out")
    assert code == 0 and "The best sellers had" in printed, errors
    offers = pd.read_parquet(tmp_path / "out" / "recommendations").astype({"customer_id": int})
    assert len(offers) == 5 * lines.customer_id.nunique()
    assert offers.merge(lines, left_on=["customer_id", "item_code"], right_on=["customer_id", "item"]).empty
    assert (
        len(
            offers.merge(
                lines[["customer_id", "name"]].drop_duplicates(),
                left_on=["customer_id", "because"],
                right_on=["customer_id", "name"],
            )
        )
        == offers.because.count()
        > 0
    )
