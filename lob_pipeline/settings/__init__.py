"""The one tree of settings behind `lob.toml`, `--set` and Dagster's launchpad."""

from typing import Literal

from pydantic import NonNegativeFloat

from lob_pipeline.settings.market import MarketSettings
from lob_pipeline.settings.recreation import RecreationSettings
from lob_pipeline.settings.section import Section, Seed, setting
from lob_pipeline.settings.trading import TradingSettings


class StudySettings(Section):
    seeds: tuple[Seed, ...] = setting((0, 1, 2), "Seeds of each recreation model.", min_length=1)
    ode_seeds: int = setting(1, "How many of them the slow ODE kernel gets.", ge=1)
    trading_seeds: tuple[Seed, ...] = setting((0, 1, 2), "Seeds of each ensemble of policies.", min_length=1)
    transfer_from: str = setting("", "The source symbol of the transfer study. Unset, the latest earlier one.")
    latencies_ms: tuple[NonNegativeFloat, ...] = setting((0, 0.1, 1, 10, 100), "Latencies tried.", min_length=1)
    fees: tuple[NonNegativeFloat, ...] = setting((0, 0.001, 0.003, 0.005), "Values of `trading.rules.fee` tried.")


class RuntimeSettings(Section):
    """How work is carried out. These change no result's key."""

    workers: int = setting(0, "Pieces of work at once; 0 means one a core, or all that the cluster takes.", ge=0)
    scheduler: str = setting("", "Address of a Dask scheduler, such as tcp://host:8786, to send the work to.")
    schedule: str = setting("0 6 * * *", "When the daily schedule looks for work, as cron in New York time.")
    quiet_seconds: float = setting(60.0, "The schedule and sensor leave a file until it is unchanged this long.", ge=0)
    checkpoint_seconds: float = setting(30.0, "Least time between saves of a training's progress.", ge=0)
    device: Literal["auto", "cpu", "cuda"] = setting(
        "cpu", "Where recreation networks train; `auto` takes a GPU if there is one. Only the CPU has compiled kernels."
    )
    dagster_port: int = setting(3000, "Port of the Dagster UI.", ge=1, le=65535)
    mlflow_port: int = setting(5050, "Port of the MLflow UI, also used in links to runs.", ge=1, le=65535)


class Settings(Section):
    market: MarketSettings = MarketSettings()
    recreation: RecreationSettings = RecreationSettings()
    trading: TradingSettings = TradingSettings()
    study: StudySettings = StudySettings()
    runtime: RuntimeSettings = RuntimeSettings()
