"""The evidence that a window's page shows for each kind of fault, in Chromium."""

import pytest

from report.histories import AWKWARD, FAULTY_DAYS
from report.looking import at_both_widths, choose, is_whole

pytestmark = pytest.mark.slow


def stored(project, table, fault, where="true"):
    """The rows of `table` for the check of the day with this fault."""
    check = "SELECT check_id FROM checks WHERE monitor = 'orders' AND window_date = ?"
    return project.sql(f"FROM {table} WHERE check_id = ({check}) AND {where}", FAULTY_DAYS[fault]).to_dicts()


@at_both_widths
def test_a_small_segment_shows_its_own_evidence(visit, faults, width):
    page = visit(faults, "#monitor=orders", width)
    choose(page, FAULTY_DAYS["small_segment"])
    [card] = page.locator(".evidence .feature").all()
    assert (card.locator("h4").inner_text(), card.locator(".where").inner_text()) == (
        "items",
        "In shop=kiosk",
    )
    [everywhere] = stored(faults, "permutation_tests", "small_segment", "segment IS NULL")
    [kiosk] = stored(faults, "permutation_tests", "small_segment", "segment = 'shop=kiosk'")
    assert kiosk["alert"] and not everywhere["alert"]
    [items] = stored(faults, "feature_history", "small_segment", "alert")
    figures = [float(text) for text in page.locator(".figures b").all_inner_texts()]
    assert figures[0] > figures[1] and figures[2:] == [items["p_adjusted"], kiosk["rows_current"]]
    assert "In shop=kiosk, p = " in page.inner_text("#window")


@at_both_widths
def test_awkward_categories_are_shown_as_typed_and_turn_nothing_round(visit, faults, width):
    page = visit(faults, "#monitor=orders", width)
    choose(page, FAULTY_DAYS["awkward"])
    card = page.locator(".evidence .feature", has_text="colour").first
    labels = card.locator(".label")
    texts = [text.replace("\u2068", "").replace("\u2069", "") for text in labels.all_inner_texts()]
    assert {text.split("'")[1] for text in texts} == {*AWKWARD, "red", "green"}
    assert {"'' (empty)", "'a ' (trailing space)", "'10\u00a0kg' (no-break space)"} <= set(texts)
    assert all(is_whole(label) for label in labels.all())
    # Beside right-to-left text, an unprotected "0% → 17%" would be drawn with its sides swapped.
    in_order = card.locator(".label:has-text('القاهرة') ~ .moved").first.evaluate("""(own) => {
        const [text, range] = [own.firstChild, document.createRange()];
        const left = (at) => {
            range.setStart(text, at);
            range.setEnd(text, at + 1);
            return range.getBoundingClientRect().x;
        };
        return own.textContent.startsWith("0%") && left(0) < left(text.length - 1);
    }""")
    assert in_order


@at_both_widths
def test_a_column_that_vanished_or_changed_type_is_not_drawn_as_nulls(visit, faults, width):
    page = visit(faults, "#monitor=orders", width)
    choose(page, FAULTY_DAYS["columns"])
    assert "nulls" not in page.text_content(".evidence")
    assert not {"days", "items"} & set(page.locator(".feature h4").all_text_contents())


def test_too_few_rows_are_drawn_against_the_days_before(visit, faults):
    page = visit(faults, "#monitor=orders")
    choose(page, FAULTY_DAYS["few_rows"])
    assert "150 rows; usually 1,000" in page.inner_text(".row-count")
    assert page.locator(".row-count .chart").evaluate("chart => chart.data[0].y") == [1000] * 8 + [150]
