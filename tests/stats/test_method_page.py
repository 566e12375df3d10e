import doctest
import re
from pathlib import Path


def test_the_examples_in_the_method_page_hold():
    page = (Path(__file__).parents[2] / "docs" / "method.md").read_text(encoding="utf-8")
    examples = "\n".join(re.findall(r"```pycon\n(.*?)```", page, re.DOTALL))
    outcome = doctest.DocTestRunner().run(
        doctest.DocTestParser().get_doctest(examples, {}, "method", None, 0)
    )
    assert outcome.attempted > 0
    assert outcome.failed == 0
