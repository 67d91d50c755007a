"""The papers' experiments. Each is one task that gathers trainings into a table and figures."""

from lob_pipeline.stages.studies import costs, ladder, recreation, trading

STUDIES = {study.name: study for study in (*recreation.STUDIES, *ladder.STUDIES, *trading.STUDIES, costs.STUDY)}
