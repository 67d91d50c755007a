"""`lob report` without studies, and `lob plot`."""

import datetime as dt
import html
import os
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from lob_pipeline import api
from lob_pipeline.errors import LobError
from lob_pipeline.report import page
from lob_pipeline.report.walk_findings import recreation_finding
from lob_pipeline.report.walks import Branch, Walk
from lob_pipeline.store.folder import DataFolder
from lob_pipeline_tests.helpers import SMALL, lob, select

A = "symbol = 'SIMULATED-A'"
MONDAY = dt.date(2024, 3, 11)


def words(folder, out, *options):
    lob(folder, "report", "--out", out / "page.html", *options)
    body = (out / "page.html").read_text().partition("</style>")[2]
    return re.sub(r"\s+", " ", html.unescape(re.sub(r"<img[^>]*>", "PICTURE", body).replace("><", "> <")))


def plain(text):
    return re.sub(r" +", " ", re.sub(r"<[^>]*>", "", text))


def test_it_opens_with_each_symbols_findings_and_they_are_the_views(finished_run, tmp_path):
    folder = finished_run[0]
    text = plain(words(folder, tmp_path))
    findings = text[text.index("SIMULATED-A", text.index("Findings")) : text.index("usable days")]
    errors = dict(select(folder, f"SELECT model, avg(mae_shares) FROM walk_forward_scores WHERE {A} GROUP BY model"))
    leading = "lobrm_decay_t"
    ((net,),) = select(folder, f"SELECT sum(net_cash) FROM walk_forward_pnl WHERE {A} AND fill_model = 'realistic'")
    assert f"On 2024-03-11, {leading} misses the size at a deep level by {errors[leading]:,.0f}" in findings
    assert f"is {abs(errors[leading] / errors['median'] - 1):.0%} " in findings
    assert f"PPO with state 202 nets {net:+.3g} USD" in findings
    assert "On the last fifth of the data up to 2024-03-04" in findings
    assert text.count("PICTURE") == 10
    assert "out of date" not in text
    assert not re.search(r"\b(nan|None)\b", text)


def test_a_variant_is_compared_on_the_same_days_and_stale_results_are_marked(finished_run, tmp_path):
    folder = DataFolder.open(shutil.copytree(finished_run[0].root, tmp_path / "copy"))
    options = "--only trading --symbol SIMULATED-A --from 2024-03-11 --set trading.rules.fee=0 --name free"
    lob(folder, "run", *options.split())
    day = f"FROM walk_forward_pnl WHERE {A} AND fill_model = 'realistic' AND day(date) = 11 ORDER BY settings_id"
    (own,), (free,) = select(folder, f"SELECT net_cash {day}")
    folder.settings_file.write_text(SMALL.replace("window = 10", "window = 5"))
    text = plain(words(folder, tmp_path, "--symbol", "simulated-a"))
    assert re.search(rf"Beside free \(quick-\w+: trading.rules.fee = 0.0\).* ppo 202 1 {own:.3g} {free:.3g} ", text)
    assert "Recreation out of date" in text
    assert "Trading out of date" not in text
    assert "SIMULATED-B" not in text
    assert "Trading Settings: free" in plain(words(folder, tmp_path, "--settings-id", "free"))


def finding_of(**errors):
    by_day = pd.DataFrame(errors, dtype=float).assign(date=pd.date_range(MONDAY, periods=3))
    rows = by_day.melt("date", var_name="model", value_name="mae_shares").dropna().assign(l1_z=1, split_kind="by_day")
    return recreation_finding(Walk(None, "A", {}, Branch("quick", rows, False, {}), None))


def test_a_guest_of_one_day_changes_no_mean_over_all_days():
    assert finding_of(ladder=[100, 200, 600], median=400, lobrm_decay_t=[None, None, 900]).startswith(
        "Over 3 test days, 2024-03-11 to 2024-03-13, ladder misses the size at a deep level by 300 on average. "
        "The error of ladder is 25% below"
    )


def test_the_model_that_gets_a_verdict_is_not_chosen_by_its_test_error():
    assert "; xgboost is lowest, at 100. The error of ridge is 25% below" in finding_of(
        ridge=[300] * 3, xgboost=100, median=400
    )


def test_a_studys_finding_is_the_folders_own_and_current_or_says_so(finished_run, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_MOST_DRAWN_SYMBOLS", 0)

    def finding():
        return re.search(r"A shuffled split, which leaks.*?</li>", words(folder, tmp_path))[0]

    folder = DataFolder.open(shutil.copytree(finished_run[0].root, tmp_path / "copy"))
    study = "study", "look_ahead", "--symbol", "SIMULATED-B", "--set=recreation.lobrm.epochs=1"
    lob(folder, *study)
    assert "recreation.lobrm.epochs = 1" in finding()
    lob(folder, *study[:-1])
    for older in folder.results.glob("study_look_ahead/*/*/settings_id=quick/*"):
        os.utime(older, (0, 0))
    assert not re.search("epochs|out of date", finding())
    folder.settings_file.write_text(SMALL.replace("window = 10", "window = 5"))
    assert "out of date" in finding()


def test_a_strategy_that_never_trades_is_reported_as_such(finished_run, tmp_path):
    folder = DataFolder.open(shutil.copytree(finished_run[0].root, tmp_path / "copy"))
    only = "--symbol", "SIMULATED-B"
    lob(folder, "run", "--only", "trading", *only, "--set", "trading.strategies=never_trade")
    assert "never_trade never trades" in words(folder, tmp_path, *only)


def test_many_symbols_get_one_table_and_folded_sections(finished_run, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_MOST_OPEN_SYMBOLS", 1)
    monkeypatch.setattr(page, "_MOST_DRAWN_SYMBOLS", 0)
    text = words(finished_run[0], tmp_path)
    assert text.count('<details class="symbol">') == 2
    assert re.search(r"for \d of 2 symbols.*Of 2 pairs of strategy and symbol.*By symbol", plain(text))
    assert text.count("PICTURE") == 2


def test_the_picture_has_the_books_sizes_the_trades_and_the_fills(finished_run):
    folder = finished_run[0]
    day = f"WHERE {A} AND day(date) = 11"
    ((time_ns, price),) = select(folder, f"SELECT time_ns, price FROM fills {day} AND fill_model = 'realistic' LIMIT 1")
    figure = api.plot("SIMULATED-A", MONDAY, time_ns, 600, recreated=True, strategy="ppo", data=folder.root)
    true, recreated, _ = figure.axes
    lines = {line.get_label(): line.get_xydata().tolist() for line in true.lines}
    assert [time_ns, price] in lines.get("buy fills", []) + lines.get("sell fills", [])
    window = f"FROM ticks {day} AND abs(time_ns - {time_ns}) <= 300e9"
    assert lines["trades"] == [list(row) for row in select(folder, f"SELECT time_ns, price {window} AND type = 4")]
    ((ask, best, second),) = select(
        folder, f"SELECT ask_price_1, ask_size_1, ask_size_2 {window} ORDER BY row DESC LIMIT 1"
    )
    for axes in (true, recreated):
        (mesh,) = axes.collections
        row = np.searchsorted(mesh.get_coordinates()[:, 0, 1], ask) - 1
        sizes = mesh.get_array()[row : row + 2, -1].tolist()
        assert (sizes == [best, second]) == (axes is true)


def test_the_command_takes_the_clocks_time_and_explains_a_wrong_one(finished_run, tmp_path):
    folder = finished_run[0]
    command = ("plot", "--symbol", "SIMULATED-A", "--date", MONDAY, "--out", tmp_path / "book.svg", "--time")
    lob(folder, *command, "12:00", "--seconds", 300)
    assert "12:01:00" in (tmp_path / "book.svg").read_text()
    assert "Its kept rows run from 10:00" in lob(folder, *command, "9:00", code=1)
    assert "not a time of day" in lob(folder, *command, "noon", code=1)
    assert "Did you mean 'ppo 202'" in lob(folder, *command, "12:00", "--strategy", "ppo 201", code=1)
    with pytest.raises(LobError, match="no file for 2024-03-09"):
        api.plot("SIMULATED-A", pd.Timestamp("2024-03-09"), "12:00", data=folder.root)
