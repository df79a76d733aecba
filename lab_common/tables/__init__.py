"""The one reader and writer of tables."""

from lab_common.tables.reading import Need, read_table
from lab_common.tables.table import YES_NO, Table, column_name
from lab_common.tables.writing import as_text, table_text, write_table, write_tsv

__all__ = [
    "YES_NO",
    "Need",
    "Table",
    "as_text",
    "column_name",
    "read_table",
    "table_text",
    "write_table",
    "write_tsv",
]
