"""Names that may not be types: totals, sample sizes, series, identifiers, and second spellings of a type."""

import re
import unicodedata
from collections.abc import Iterable

from exactfilter.data.samples import Label
from exactfilter.reading.cells import plain_name, words

_TOTAL = re.compile(r"(?:grand |sub-?)?totals?|sum|all|overall")
_SAMPLE_SIZE = re.compile(
    r"""(?:.*\ )?(?:(?:sub)?totals?|tot|sum|size|depth|coverage)(?:\ .*)? | 2?n | dp | an | cov | all | out\ of
    | (?:(?:n|no|num|number)\ ?(?:of\ )?)?(?:samples|sampled|samplesize|sequences|sequenced|seqs|reads|tested|trials
      |examined|genotyped|individuals|chromosomes|chroms?|chr|alleles|copies|obs|observations|total|tot|denominator)""",
    re.X,
)
_LOCUS = r"locus|loci|snp|marker|gene|chr|chrom|chromosome|pos|position"
_PLACE = r"series|site|plot|station|location|region|country|rep|replicate|pop|population|group|treatment|cage"
_GROUP = re.compile(rf"(?:{_LOCUS}|{_PLACE})(?: ?(?:id|name|no|number))?")
_IDENTIFIER = re.compile(r"(?:.* )?id|index|row|obs|observation|record|individual|ind|specimen")
_ALLELES = re.compile(r"(.)\1*|a*b*c*d*")  # in A and a, or AaBb and aabb, the case is the point


def is_total(label: object) -> bool:
    """Whether a type is called as a row of totals is."""
    return bool(_TOTAL.fullmatch(plain_name(label)))


def names_sample_size(name: object) -> bool:
    """Whether a column has a usual name for the size of the sample.

    >>> [names_sample_size(name) for name in ("SampleSize", "n_chrom", "Depth (reads)", "n_derived")]
    [True, True, True, False]
    """
    return bool(_SAMPLE_SIZE.fullmatch(words(name)) or _SAMPLE_SIZE.fullmatch(plain_name(name)))


def names_group(name: object) -> bool:
    """Whether it is a usual name for a column of series."""
    return bool(_GROUP.fullmatch(words(name)))


def names_locus(name: object) -> bool:
    """Whether it is a usual name for a column of loci."""
    return names_group(name) and bool(re.match(_LOCUS, words(name)))


def names_rows(name: object) -> bool:
    """Whether a column is named for the series, or for the number of the observation."""
    return names_group(name) or bool(_IDENTIFIER.fullmatch(words(name)))


def near_duplicates(labels: Iterable[Label]) -> tuple[str, str] | None:
    """Two words that differ only in case, width, spacing or a trailing point.

    >>> near_duplicates(["A", "a", "Aa", "aa", "Derived", "derived."])
    ('Derived', 'derived.')
    """
    first: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        if isinstance(label, str):
            visible = unicodedata.normalize("NFKC", label)
            if not visible.isascii():
                visible = "".join(c for c in visible if unicodedata.category(c) != "Cf")
            key = " ".join(visible.split()).removesuffix(".")
            if not _ALLELES.fullmatch("".join(filter(str.isalpha, key.casefold()))):
                key = key.casefold()
            if first.setdefault(key, label) != label:
                return first[key], label
    return None
