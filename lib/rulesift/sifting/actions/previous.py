"""Opening the result that --previous names."""

from pyspark.sql import functions as F

from rulesift.engine.batches import with_columns
from rulesift.engine.transfer import collect_arrow
from rulesift.errors import InputError
from rulesift.measures.counts import COUNT_COLUMNS
from rulesift.mining.naming import RULE_CODES, with_codes
from rulesift.progress import log
from rulesift.results.folder import LOCK, STAGING_PREFIX, Folder
from rulesift.results.journal import read_journal
from rulesift.results.locations import resolve
from rulesift.results.opening import StoredResult, open_result
from rulesift.results.rule_columns import ASSESSED
from rulesift.sifting.actions.lists import MAX_PAIRS
from rulesift.sifting.actions.news import Night, Previous
from rulesift.sifting.columns import LISTED_COLUMNS, SHORTLIST
from rulesift.sifting.ranking import RULE_KEYS
from rulesift.sifting.stored import open_sifted


def previous_result(path: str) -> StoredResult | None:
    """None on the first night, when the folder is absent, or holds only what this job has begun to write."""
    folder = Folder(resolve(path))
    if (
        not folder.fs.isfile(folder.path)
        and read_journal(folder) is None
        and all(name.startswith((STAGING_PREFIX, LOCK)) for name in folder.names())
    ):
        log.info("There is no result in %s yet, so there is no news.", folder)
        return None
    return open_result(path, commands=("sift", "run"))


def handed_on(stored: StoredResult | None) -> Previous:
    """A result that was made without --previous remembers only its own sound rules."""
    if stored is None:
        return Previous(LISTED_COLUMNS.empty())
    sifted = open_sifted(stored)
    if sifted.groups is not None:
        raise InputError(f"--previous is {stored}, which was mined with --by. Give a result of a whole log.")
    picks = sifted.shortlist.listed(SHORTLIST)
    if sifted.shortlist.has_codes:
        picks = with_columns(picks, {side: picks[codes] for side, codes in RULE_CODES.items()})
    picks = picks.select([*RULE_KEYS, *COUNT_COLUMNS, *ASSESSED, "first_seen"])
    if sifted.memory is not None:
        return Previous(picks, sifted.memory)
    pairs = with_codes(sifted.sound_rules).where(F.size("antecedent") + F.size("consequent") == 2)
    sound = collect_arrow(pairs.orderBy(F.desc("n_both"), "rule_id").select(*RULE_CODES).limit(MAX_PAIRS))
    return Previous(picks, Night(Previous(picks), stored.record["input"]).memory([sound, picks], None))
