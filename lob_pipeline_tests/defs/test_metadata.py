from types import SimpleNamespace

from lob_pipeline.defs import metadata


def result(name="all", **info):
    return SimpleNamespace(slot=SimpleNamespace(name=name, stage="any"), arguments={}, info=info)


def test_a_champion_is_shown_with_its_own_error_though_a_model_of_trade_times_has_a_lower_one():
    errors = {("ask", "ladder"): 5.0, ("ask", "xgboost"): 4.0, ("bid", "ladder"): 7.0}
    packages = [
        result(f"{side}-{model}", side=side, model=model, seed=0, validation_mae_shares=error)
        for (side, model), error in errors.items()
    ]
    contest = result(ask="ladder", bid="ladder", ask_package="ask-ladder", bid_package="bid-ladder")
    shown = metadata._champions([contest, *packages])
    assert (shown["ask validation_mae_shares"], shown["bid validation_mae_shares"]) == (5, 7)


def test_an_error_of_a_fraction_of_a_coin_is_not_shown_as_zero():
    day = result(seed=0, l1_z=0.5, ask_l1_z=0.5, bid_l1_z=0.5, mae_shares=0.31234)
    day.arguments["model"] = "ladder"
    assert metadata._scores([day])["ranking"].records[0].data["mae_shares"] == 0.3123
