"""The papers' experiments. Each is one task that gathers trainings into a table and figures."""

from lob_pipeline.stages.studies import cheap_data, costs, ladder, recreation, strategies, trading

_ALL = (*recreation.STUDIES, *ladder.STUDIES, *trading.STUDIES, costs.STUDY, strategies.STUDY, cheap_data.STUDY)
STUDIES = {study.name: study for study in _ALL}
