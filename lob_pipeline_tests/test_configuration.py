import pytest

from lob_pipeline.configuration import Configuration, parse_overrides
from lob_pipeline.errors import LobError


def test_overrides_beat_the_symbol_which_beats_the_file_which_beats_the_preset(tmp_path):
    path = tmp_path / "lob.toml"
    path.write_text('preset = "paper"\n[recreation.lobrm]\nepochs = 7\n[symbols."brk.b".recreation.lobrm]\nepochs = 8')
    configuration = Configuration.load(path)
    overridden = configuration.overridden(parse_overrides(["recreation.lobrm.epochs=9"]))
    cases = (configuration, "X"), (configuration, "BRK.B"), (overridden, "BRK.B")
    assert [each.settings(symbol).recreation.lobrm.epochs for each, symbol in cases] == [7, 8, 9]
    assert configuration.settings().recreation.lobrm.batch_size == 512


@pytest.mark.parametrize("text", ["[ridge, median]", "ridge,median", '["ridge", "median"]'])
def test_lists_can_be_typed_plainly(text):
    configuration = Configuration(overrides=parse_overrides([f"recreation.models={text}", "trading.seeds=3"]))
    assert configuration.settings().recreation.models == ("ridge", "median")
    assert configuration.settings().trading.seeds == (3,)


def test_a_name_that_looks_like_a_number_stays_text():
    given = parse_overrides(["market.venue=2", "recreation.pooled_symbols=600519,000001,1E5"])
    settings = Configuration(overrides=given).settings()
    assert (settings.market.venue, settings.recreation.pooled_symbols) == ("2", ("600519", "000001", "1E5"))


def test_a_dotted_symbol_needs_quotes(tmp_path):
    (path := tmp_path / "lob.toml").write_text("[symbols.BRK.B.market]\ntick_size = 0.01")
    with pytest.raises(LobError, match="with the quotes"):
        Configuration.load(path)


def test_only_overrides_that_change_a_branch_make_it_a_variant():
    overrides = {"trading.rules.fee": 0, "recreation.train_days": 3, "recreation.seeds": [1], "runtime.workers": 1}
    ids = [Configuration("quick", overrides).settings_id("X", branch) for branch in ("market", "recreation", "trading")]
    assert ids[:2] == ["default", "quick"]
    assert ids[2].startswith("quick-")


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("trading.ppo.stepz=5", "Did you mean 'trading.ppo.steps'"),
        ("fee=0", "Did you mean 'trading.rules.fee'"),
        ("trading.ppo.steps=-1", "trading.ppo.steps cannot be -1"),
        ("trading.states=204", "201, 202 or 203"),
        ("trading.ppo.steps", "name=value"),
    ],
)
def test_mistakes_are_explained(assignment, message):
    with pytest.raises(LobError, match=message):
        Configuration(overrides=parse_overrides([assignment]))
