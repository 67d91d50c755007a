"""The papers' experiments. Each is one step that gathers trainings into a table and figures."""

from lob_pipeline.stages.studies import costs, recreation, trading

STUDIES = {study.name: study for study in (*recreation.STUDIES, *trading.STUDIES, costs.STUDY)}
