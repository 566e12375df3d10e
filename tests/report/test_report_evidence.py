"""The evidence that a window's page shows for each kind of fault, in Chromium."""

import pytest

from projects import day
from report.histories import AWKWARD, FAULTY_DAYS
from report.looking import DESK, PHONE, at_both_widths, choose, is_whole, shown, traces


@pytest.fixture
def day_of(visit, faults):
    def open_day(fault, width=DESK):
        page = visit(faults, f"#window={FAULTY_DAYS[fault]}", width)
        shown(page, FAULTY_DAYS[fault])
        return page

    return open_day


def stored(project, table, fault, where="true"):
    """The rows of `table` for the check of the day with this fault."""
    check = "SELECT check_id FROM checks WHERE window_date = ?"
    return project.sql(f"FROM {table} WHERE check_id = ({check}) AND {where}", FAULTY_DAYS[fault]).to_dicts()


@at_both_widths
def test_a_small_segment_shows_its_own_evidence(day_of, faults, width):
    page = day_of("small_segment", width)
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
    [profile] = stored(faults, "segment_profiles", "small_segment")
    drawn = [float(own.split()[-1].strip("<%")) for own in card.locator(".moved").all_inner_texts()]
    assert drawn == pytest.approx([100 * share for share in profile["histogram_current"]], abs=0.1)
    assert "In shop=kiosk, p = " in page.inner_text("#window")


@at_both_widths
def test_awkward_categories_are_shown_as_typed_and_turn_nothing_round(day_of, width):
    page = day_of("awkward", width)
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
def test_a_column_that_vanished_or_changed_type_is_not_drawn_as_nulls(day_of, width):
    page = day_of("columns", width)
    assert [page.locator(f".column-fault {part}").all_inner_texts() for part in ("h4", "b")] == [
        ["days", "items"],
        ["Float64", "no such column", "Int64", "text that is not all numbers"],
    ]
    assert "nulls" not in page.text_content(".evidence")
    assert not {"days", "items"} & set(page.locator(".feature h4").all_text_contents())


def test_too_few_rows_are_drawn_against_the_days_before(day_of):
    page = day_of("few_rows")
    assert "150 rows; usually 1,000" in page.inner_text(".row-count")
    assert page.locator(".row-count .chart").evaluate("chart => chart.data[0].y") == [1000] * 8 + [150]


@at_both_widths
def test_an_unusual_signal_is_drawn_against_its_history(day_of, width):
    page = day_of("slice", width)
    card = page.locator(".evidence .signal")
    assert "items is null in 117 of 1,000 rows" in card.inner_text() and "New this day" in card.inner_text()
    # On the day that the column changed type its values were not null.
    assert card.locator(".chart").evaluate("chart => chart.data[0].y") == [None] * 6 + [0.117, None, None]

    page = day_of("sentinel", width)
    assert page.locator(".evidence .signal .message").all_inner_texts() == [page.inner_text(".lead")]
    page.click("summary:has-text('more unusual signal')")
    page.wait_for_selector("details .signal .chart svg")


@at_both_widths
def test_a_broken_pair_is_a_picture(day_of, faults, width):
    page = day_of("pair", width)
    [pair] = stored(faults, "pair_profiles", "pair")
    assert page.inner_text(".pair h4") == "price with tax"
    before, now = (
        grid.locator(".square").evaluate_all("cells => cells.map((cell) => cell.matches('.gained'))")
        for grid in page.locator(".pair .grid").all()
    )
    side = len(pair["partner_labels"])
    # The rows left the diagonal for the corners.
    assert not any(before) and not any(now[:: side + 1]) and now[side - 1] and now[-side]
    assert page.locator(".evidence .signal").count() == 1


@at_both_widths
def test_the_stored_slice_and_mix_say_where_it_lies(day_of, width):
    page = day_of("slice", width)
    assert page.inner_text(".slice h4") == "carrier is 'air' and colour is 'red'"
    assert page.locator(".slice .moved").all_inner_texts() == ["100%", "0%", "0%"]
    page = day_of("mix", width)
    assert page.inner_text(".mix h4") == "A change in the mix of carrier"
    before, now = (float(share.strip(" %")) for share in page.inner_text(".mix .moved").split("→"))
    assert (before, now) == pytest.approx((25, 80), abs=2)


def test_the_estimate_is_plotted_against_the_realised_value(visit, scored_loans):
    rows = scored_loans.sql("FROM performance WHERE metric = 'f1' AND segment IS NULL ORDER BY window_date")
    page = visit(scored_loans, width=PHONE)
    page.select_option("#series", label="F1")
    text = choose(page, day(9))
    plot = traces(page, "#performance")
    assert plot["Estimated"]["y"] == pytest.approx(rows["estimated"].to_list(), rel=1e-4)
    assert plot["Realised"]["y"] == pytest.approx(rows["realised"][:3].to_list(), rel=1e-4)
    assert plot["Realised"]["marker"]["symbol"] == ["circle", "circle", "circle-open"]
    edges = sorted({*plot["Range"]["y"]} - {None})
    assert edges == pytest.approx(sorted([*rows["lower"], *rows["upper"]]), rel=1e-4)
    assert f"{day(8)}T00:00:00" in plot["Dropped"]["x"] and "(250 of 500 labelled)" in text
    text = choose(page, day(10))
    assert "no labels yet" in text and "Expected to lower accuracy by" in text


def test_checks_of_the_first_release_still_display(visit, first_release):
    check = first_release.one("FROM checks WHERE window_date = ?", day(8))
    page = visit(first_release, f"#check={check['check_id']}", PHONE)
    shown(page, day(8))
    assert page.inner_text(".lead") == check["message"]
    assert page.locator(".evidence h4").all_inner_texts() == ["price"]
    assert page.locator(".evidence .label").count() > 5
    assert page.locator("#incidents .incident").count() == 2
