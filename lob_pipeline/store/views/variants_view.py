"""The view `variants`, which reads the notes in `DATA/variants` and no result."""

from lob_pipeline.store.folder import DataFolder
from lob_pipeline.store.views.columns import string
from lob_pipeline.store.views.selecting import exactly, literal

NAME = "variants"
GRAIN = "variant and setting in which it differs from `lob.toml`"
COLUMNS = [
    string("settings_id", "As in the other views"),
    string("name", "Given with `--name`, or null"),
    string("setting", "Its dotted name"),
    string("value", "As text"),
]


def select(folder: DataFolder) -> str:
    """It ends in a WHERE clause."""

    def notes(suffix: str) -> str:
        files = literal(f"{exactly(folder.variants)}/*.{suffix}")
        return f"(SELECT parse_filename(filename, true) AS settings_id, content FROM read_text({files}))"

    return (
        "SELECT settings_id, names.content AS name, each.key AS setting, each.value ->> '$' AS value\n"
        f"FROM {notes('json')} AS notes LEFT JOIN {notes('name')} AS names USING (settings_id),\n"
        "    json_each(try_cast(notes.content AS JSON)) AS each\nWHERE true"
    )
