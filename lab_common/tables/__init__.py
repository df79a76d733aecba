"""The one reader and writer of tables."""

from lab_common.tables.reading import Need, NoTable, read_table
from lab_common.tables.table import Table
from lab_common.tables.vocabulary import column_name, word
from lab_common.tables.writing import as_text, table_text, write_table, write_tsv

__all__ = [
    "Need",
    "NoTable",
    "Table",
    "as_text",
    "column_name",
    "read_table",
    "table_text",
    "word",
    "write_table",
    "write_tsv",
]
