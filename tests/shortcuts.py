"""Fixed costs that most tests need not pay again. The tests that are about them pay them."""

from types import SimpleNamespace

from mmd_core.stats import threads
from mmd_warehouse import schema
from mmd_warehouse.storage import connections


def take_shortcuts(patch, test_file):
    if test_file.parent.name != "released" and test_file.stem != "test_schema_page":
        patch.setattr(schema, "write_comments", lambda connection: None)
    if test_file.parent.name not in ("stats", "with_server"):
        # The other workers have the other cores.
        patch.setattr(threads, "_pool", lambda *_: SimpleNamespace(map=map))
        patch.setitem(connections.CONFIG, "threads", 1)
