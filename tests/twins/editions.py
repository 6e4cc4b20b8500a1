"""Small results whose every file names its edition, so that a mix of two shows."""

from rulesift.results.folder import Folder
from rulesift.results.locations import resolve
from rulesift.results.opening import open_result
from rulesift.results.publishing import publishing


def files_of(edition):
    return {"report.html", f"only-{edition}.json", f"rules/part-0-{edition}", f"rules/part-1-{edition}"}


def fill(result, edition):
    result.record["edition"] = edition
    (result._staging / "rules").fs.makedirs(result._staging.at("rules"), exist_ok=True)
    for name in sorted(files_of(edition)):
        result.write_text(name, edition)


def publish(out, edition, **options):
    with publishing(out, "mine", **options) as result:
        fill(result, edition)


def whole_edition(out):
    """The edition that opens, having checked that it is all there and alone."""
    stored = open_result(out)
    edition = stored.record["edition"]
    visible = {name for name in stored.folder.file_sizes() if not name.startswith("_")}
    assert visible == {"run.json", *files_of(edition)}
    assert {stored.folder.read_text(name) for name in files_of(edition)} == {edition}
    return edition


def assert_no_litter(out):
    folder = Folder(resolve(out))
    edition = whole_edition(out)
    assert folder.names() == sorted({"run.json", *(name.split("/")[0] for name in files_of(edition))})
    assert Folder(folder.uri.rpartition("/")[0]).names() == ["out"]
