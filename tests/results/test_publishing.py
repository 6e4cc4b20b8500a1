import json
import os
from pathlib import Path

import pytest

from rulesift.errors import InputError, RulesiftError
from rulesift.results.folder import Folder
from rulesift.results.locations import resolve
from rulesift.results.opening import open_result
from rulesift.results.publishing import publishing
from twins.editions import assert_no_litter, fill, publish, whole_edition


def test_a_result_appears_only_when_it_is_complete(out):
    with publishing(out, "mine") as result:
        fill(result, "first")
        with pytest.raises(InputError, match="out is unfinished"):
            open_result(out)
    assert whole_edition(out) == "first"
    assert_no_litter(out)


def test_the_old_result_stands_until_the_new_one_is_complete(out):
    publish(out, "old")
    with publishing(out, "mine", overwrite=True) as result:
        fill(result, "new")
        assert whole_edition(out) == "old"
    assert whole_edition(out) == "new"
    assert_no_litter(out)


def test_a_result_is_replaced_only_on_request(out):
    publish(out, "old")
    with pytest.raises(InputError, match="Add --overwrite"):
        publish(out, "new")
    assert whole_edition(out) == "old"


@pytest.mark.parametrize("name", ["notes.txt", "run.json", ".git/HEAD", "rules/mine.txt"])
def test_a_folder_of_other_files_is_never_replaced(out, name):
    folder = Folder(resolve(out))
    folder.fs.makedirs(folder.at(name).rpartition("/")[0], exist_ok=True)
    folder.write_text(name, "{}")
    with pytest.raises(InputError, match=f"it holds {name.split('/')[0]}"):
        publish(out, "new", overwrite=True)
    assert folder.names() == [name.split("/")[0]]


def test_a_file_that_a_user_adds_to_a_result_is_never_lost(out):
    publish(out, "old")
    folder = Folder(resolve(out))
    with pytest.raises(InputError, match="notes"), publishing(out, "mine", overwrite=True) as result:
        fill(result, "new")
        folder.write_text("notes.txt", "keep")
    assert folder.read_text("notes.txt") == "keep"
    assert open_result(out).record["edition"] == "old"


@pytest.mark.parametrize(
    "name",
    ["rules/my_notes.txt", "rules/_notes.txt", "rules/.env", "rules/kept/part-0-old", "rules/.git/HEAD"],
)
@pytest.mark.parametrize("added", ["before", "meanwhile"])
def test_a_file_that_a_user_adds_inside_a_table_is_never_lost(out, name, added):
    publish(out, "old")
    folder = Folder(resolve(out))

    def add():
        folder.fs.makedirs(folder.at(name).rpartition("/")[0], exist_ok=True)
        folder.write_text(name, "keep")

    if added == "before":
        add()
    with (
        pytest.raises(InputError, match=f"it holds {name},"),
        publishing(out, "mine", overwrite=True) as result,
    ):
        assert added == "meanwhile", "work began"
        fill(result, "new")
        add()
    assert folder.read_text(name) == "keep"
    assert open_result(out).record["edition"] == "old"


def test_a_users_file_is_safe_also_in_a_result_that_was_cut_off_while_copying(out_on_a_store, monkeypatch):
    out = out_on_a_store
    publish(out, "old")
    folder = Folder(out)
    copy = type(folder.fs).cp_file

    def copy_no_table(self, source, target, **options):
        if "/out/rules/" in target:
            raise ConnectionResetError
        copy(self, source, target, **options)

    with monkeypatch.context() as broken, pytest.raises(ConnectionResetError):
        broken.setattr(type(folder.fs), "cp_file", copy_no_table)
        publish(out, "new", overwrite=True)
    folder.write_text("rules/my_notes.txt", "keep")
    with pytest.raises(InputError, match=r"it holds rules/my_notes\.txt,"):
        publish(out, "next", overwrite=True)
    assert open_result(out).record["edition"] == "new"


def test_what_spark_and_file_browsers_leave_in_a_table_does_not_stop_an_overwrite(out):
    publish(out, "old")
    for name in ("_SUCCESS", "._SUCCESS.crc", ".part-0-old.crc", "_committed_81", "_started_81", ".DS_Store"):
        Folder(resolve(out)).write_text(f"rules/{name}", "")
    publish(out, "new", overwrite=True)
    assert whole_edition(out) == "new"


@pytest.mark.parametrize("inside", ["", "/rules", "/rules/*.parquet"])
def test_a_folder_that_holds_the_input_is_never_replaced(out, inside):
    publish(out, "old")
    with pytest.raises(InputError, match="holds the input"):
        publish(out, "new", overwrite=True, inputs=[out + inside])


def test_an_input_is_recognised_through_a_link(tmp_path):
    publish(tmp_path / "out", "old")
    (tmp_path / "link").symlink_to(tmp_path / "out" / "rules")
    with pytest.raises(InputError, match="holds the input"):
        publish(f"file://{tmp_path}/out/", "new", overwrite=True, inputs=[str(tmp_path / "link")])


def test_a_result_may_lie_beside_its_input_but_not_among_its_files(tmp_path):
    publish(tmp_path / "log", "new", inputs=[str(tmp_path / "log.csv"), "table:log"])
    with pytest.raises(InputError, match="inside the input"):
        publish(tmp_path / "out", "new", inputs=[str(tmp_path)])


def test_a_failed_run_leaves_the_old_result_and_no_litter(out):
    publish(out, "old")
    with pytest.raises(ZeroDivisionError), publishing(out, "mine", overwrite=True) as result:
        fill(result, "new")
        raise ZeroDivisionError
    assert whole_edition(out) == "old"
    assert_no_litter(out)


def test_a_failed_first_run_leaves_not_even_its_folders(tmp_path):
    with pytest.raises(KeyboardInterrupt), publishing(tmp_path / "a" / "out", "mine") as result:
        fill(result, "new")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_on_a_disk_a_second_run_is_turned_away(tmp_path):
    out = tmp_path / "out"
    with publishing(out, "mine") as first:
        fill(first, "first")
        with pytest.raises(InputError, match="Another rulesift job"):
            publish(out, "second", overwrite=True)
    assert whole_edition(out) == "first"


@pytest.mark.parametrize("first_to_end", [0, 1])
def test_on_a_store_the_later_run_wins_whichever_ends_first(out_on_a_store, first_to_end):
    out = out_on_a_store
    runs = [publishing(out, "mine", overwrite=True) for _ in range(2)]
    earlier, later = (run.__enter__() for run in runs)
    fill(later, "later")
    fill(earlier, "earlier")
    for run in runs[first_to_end], runs[1 - first_to_end]:
        if run is runs[0]:
            with pytest.raises(RulesiftError, match="took over"):
                run.__exit__(None, None, None)
        else:
            run.__exit__(None, None, None)
    assert whole_edition(out) == "later"
    assert_no_litter(out)


def test_a_run_that_stalls_while_copying_does_not_mix_with_the_next(out_on_a_store, monkeypatch):
    out = out_on_a_store
    publish(out, "old")
    store = type(Folder(out).fs)
    copy = store.cp_file

    def overtaken(self, source, target, **options):
        copy(self, source, target, **options)
        if target.endswith("out/report.html"):
            monkeypatch.setattr(store, "cp_file", copy)
            publish(out, "next", overwrite=True)

    monkeypatch.setattr(store, "cp_file", overtaken)
    with pytest.raises(RulesiftError, match="took over"):
        publish(out, "stalled", overwrite=True)
    assert whole_edition(out) == "next"
    assert_no_litter(out)


def test_the_current_folder_can_be_the_result(tmp_path, monkeypatch):
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path / "out")
    publish(".", "old")
    publish(".", "new", overwrite=True)
    assert Path("report.html").read_text() == "new"


def test_a_linked_folder_keeps_its_link_and_its_permissions(tmp_path):
    (tmp_path / "real").mkdir(mode=0o750)
    (tmp_path / "link").symlink_to("real")
    publish(tmp_path / "link", "new")
    assert os.readlink(tmp_path / "link") == "real"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o750
    assert whole_edition(tmp_path / "real") == "new"


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("file", "is a file"),
        ("file/out", "cannot be written"),
        ("memory://a[1]", "pattern"),
    ],
)
def test_an_impossible_place_is_refused_at_once(tmp_path, monkeypatch, out_on_a_store, place, message):
    monkeypatch.chdir(tmp_path)
    Path("file").write_text("keep")
    with pytest.raises(InputError, match=message), publishing(place, "mine"):
        pytest.fail("work began")


def test_a_newer_format_is_neither_opened_nor_replaced(out):
    publish(out, "old")
    stored = open_result(out)
    stored.folder.write_text("run.json", json.dumps({**stored.record, "format_version": 99}))
    for attempt in (lambda: open_result(out), lambda: publish(out, "new", overwrite=True)):
        with pytest.raises(InputError, match=r"out has result format 99.*Upgrade"):
            attempt()


def test_opening_names_what_is_wrong(tmp_path):
    publish(tmp_path / "out", "old")
    with pytest.raises(InputError, match=r"written by `rulesift mine`.*`rulesift train`"):
        open_result(tmp_path / "out", ["train"])
    with pytest.raises(InputError, match=r"has no model\.json"):
        open_result(tmp_path / "out").read_text("model.json")
    (tmp_path / "out" / "rules" / "part-1-old").unlink()
    with pytest.raises(InputError, match="damaged: rules/part-1-old"):
        open_result(tmp_path / "out").read_table(None, "rules")
    (tmp_path / "out" / "run.json").write_text('{"format": ')
    for path, cause in [
        ("gone", "not exist"),
        ("out/report.html", "a file"),
        ("", "no run"),
        ("out", "damaged"),
    ]:
        with pytest.raises(InputError, match=cause):
            open_result(tmp_path / path)


def test_tables_survive_a_path_with_spaces_and_brackets(spark, tmp_path):
    out = tmp_path / "kết quả [1] 100%"
    with publishing(out, "mine") as result:
        result.write_table("numbers", spark.range(3))
        result.write_table("nothing", spark.range(3).where("id < 0"))
    stored = open_result(f"file://{out}")
    assert sorted(row.id for row in stored.read_table(spark, "numbers").collect()) == [0, 1, 2]
    assert stored.read_table(spark, "nothing").columns == ["id"]
