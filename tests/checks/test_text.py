"""Free text as a feature."""

# ruff: noqa: SIM905

import json
import subprocess
import sys
import tomllib

import numpy as np
import polars as pl
import pytest

from mmd_core import compare
from mmd_core.batches.text.words import words_of
from mmd_core.errors import ConfigError
from projects import day, rows_on

# Each has the usual words, the word that comes in, and what stands between words.
LANGUAGES = {
    "English": ("my card was late the app is slow please send new pin thanks".split(), "refund", " "),
    "Russian": ("моя карта опоздала приложение очень медленное пришлите новый код".split(), "возврат", " "),
    "Chinese": ("我的 卡片 迟到 应用 很慢 请问 发送 新的 密码 谢谢".split(), "退款", ""),
    "Japanese": ("私の カード 遅い アプリ です 送って 新しい 番号 ください".split(), "返金", ""),
    "Thai": ("บัตร ของฉัน มาช้า แอป กรุณา ส่ง รหัส ใหม่ ขอบคุณ".split(), "คืน", ""),
}
MODEL = "Xenova/all-MiniLM-L6-v2"


def comments(seed, rows=150, language="English", changed=0.0):
    usual, new, space = LANGUAGES[language]
    random = np.random.default_rng(seed)
    return pl.Series(
        space.join([*random.choice(usual, 6), *[new] * (random.random() < changed)]) for _ in range(rows)
    )


def compared(before, now, **options):
    return compare({"comment": before}, {"comment": now}, permutations=199, text=["comment"], **options)


def test_words_in_any_script():
    texts = pl.Series(["Don’t, DON'T: ＡＴＭ café नमस्ते 👍 order 1234567", "", "退款吗 a"])
    assert words_of(texts).rows() == [
        *((0, word) for word in ["don't", "atm", "café", "नमस्ते", "👍", "order", "00000"]),
        *((2, word) for word in ["退款", "款吗", "a"]),
    ]


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_new_word_is_found_and_named(language):
    before = comments(0, language=language)
    assert compared(before, comments(2, language=language)).p_value > 0.05
    result = compared(before, comments(1, language=language, changed=0.3))
    assert result.p_value == 0.005 and f"words that rose: '{LANGUAGES[language][1]}' 0% → " in result.message


def test_a_word_that_goes_and_texts_that_go():
    assert "words that fell: 'refund'" in compared(comments(0, changed=0.3), comments(1)).message
    assert "comment: nulls 0% → 40%." in compared(comments(0), comments(0).scatter(range(60), None)).message
    assert compared(comments(0), [""] * 150).p_value == compared([None] * 150, comments(0)).p_value == 0.005


def test_wrong_names_and_models_are_refused(tmp_path):
    with pytest.raises(ConfigError, match="text: there is no column 'coment'"):
        compare({"comment": ["a", "b"]}, {"comment": ["a", "b"]}, text=["coment"])
    with pytest.raises(ConfigError, match=r"must hold tokenizer\.json"):
        compared(comments(0), comments(1), text_model=tmp_path)


def test_init_proposes_text_and_a_monitor_names_the_words(project, cli):
    for number in range(9):
        rows = rows_on(number, 100, comment=comments(number, 100, "Chinese", 0.7 * (number == 8)))
        rows.write_csv(project.data / f"{day(number)}.csv")
    assert cli("init", project.data, "--out", project.config, "--force").exit_code == 0
    assert tomllib.loads(project.config.read_text())["monitor"][0]["text"] == ["comment"]
    assert [own.alert for own in project.run(7, 8).results] == [False, True]
    assert "'退款' 0% → " in project.one("FROM checks WHERE alert")["message"]
    profile = project.one(
        "FROM feature_profiles JOIN checks USING (check_id) WHERE feature = 'comment' AND alert"
    )
    assert (profile["kind"], profile["gained"]) == ("text", "'退款'")
    files = (project.data / f"{day(number)}.csv" for number in (0, 8))
    assert "退款" in json.loads(cli("compare", *files, "--text", "comment", "--json").stdout)["message"]


def test_words_are_counted_in_the_segment_that_is_named(project):
    project.configure(text=["comment"], features=["price"], segments=["shop"], reference={"trailing": 2})
    project.fill([0], comment=comments(0)).fill([1], comment=comments(1))
    added = pl.when(pl.col("shop") == "north").then(pl.lit(" refund")).otherwise(pl.lit(""))
    check = project.check(rows_on(2, comment=pl.lit(comments(2)) + added), 2)
    assert "in shop=north: words that rose: 'refund' 0% → 100%" in check["message"]


def test_empty_cut_and_repeated_texts_are_signals(project):
    faults = {
        "comment is empty in 15 of 100 rows": lambda texts: texts.scatter(range(15), " "),
        "comment's length is 24 in": lambda texts: texts.scatter(
            range(30), texts.head(30).str.head(23) + "."
        ),
        "comment repeats another row's text in 29 of": lambda texts: texts.scatter(range(30), texts[0]),
    }
    project.configure(text=["comment"], features=["price"])
    for number, fault in enumerate([pl.Series.clone] * 8 + list(faults.values())):
        project.write(day(number), rows_on(number, 100, comment=fault(comments(number, 100))))
    assert not project.run(7, 10).errors
    calm, *checks = project.sql("SELECT alert, message FROM checks ORDER BY window_date").rows()
    assert not calm[0]
    for sentence, (alert, message) in zip(faults, checks, strict=True):
        assert alert and sentence in message


def test_no_model_library_is_loaded_unasked():
    script = (
        "import sys, mmd_core; t = {'a': ['x y', 'y z'] * 9}; mmd_core.compare(t, t, text=['a']); "
        "assert not {'onnxruntime', 'tokenizers', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_encoder_sees_meaning_that_words_do_not():
    pytest.importorskip("onnxruntime")
    before = ["the dog bit the man"] * 40 + ["", None]
    now = ["the man bit the dog"] * 40 + ["", None]
    try:
        by_meaning = compared(before, now, text_model=MODEL)
    except ConfigError as error:
        if "could not be downloaded" not in str(error):
            raise
        pytest.skip("the model cannot be downloaded here")
    assert by_meaning.p_value == 0.005 and compared(before, now).p_value > 0.05
    assert compared(before, before, text_model=MODEL).p_value > 0.05
