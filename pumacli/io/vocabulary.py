"""What columns and cells are commonly called. Patterns match names in the form that `plain` gives them."""

import re
import unicodedata
from fnmatch import fnmatchcase


def fold(name: str) -> str:
    """Returns the form in which names are compared: letter case and stray spaces do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def matches_any(patterns: tuple[str, ...], name: str) -> bool:
    """Whether any pattern matches the name. Tags hold brackets, so of the shell's wildcards only * and ? count."""
    return any(fnmatchcase(fold(name), fold(pattern).replace("[", "[[]")) for pattern in patterns)


def plain(name: str) -> str:
    """Returns a name as lower-case words: `Start_Time [UTC]` and `StartTime` both become `start time`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"\[.*?\]|\(.*?\)", " ", name))
    return " ".join(re.findall(r"[^\W_]+|#", spaced.casefold()))


def has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def one_of(words: str) -> re.Pattern[str]:
    """Compiles a pattern that matches a whole name. A space in it is optional."""
    return re.compile("(?:" + words.replace(" ", " ?") + ")$")


TIME = one_of(
    "(event |local |utc |unix |epoch |sample |log )?(date time|time stamp|time|date|ts|t|t stamp|stamp|epoch|unix)"
    "( (utc|local|string|s|ms|us|ns))?|zeit(stempel|punkt)?|datum( (uhr)?zeit)?|uhrzeit|fecha( hora)?|horodatage"
    "|tijd|last (changed|updated)|(created|recorded|logged|measured) at"
)
TIME_HINT = re.compile(r"time|date|zeit|datum|stamp|epoch|\b(ts|t|start|end|from|to|begin)\b")
START = re.compile(r"start|begin|onset|\b(from|von|since|opened|raised|came|debut|desde)\b|anfang")
END = re.compile(
    r"\bend|ende?\b|finish|\bstop(ped)?\b|\b(eind|slut)|clear|resolved|restored|\b(to|bis|until|till|closed|went|fin|hasta)\b"
)
DURATION = re.compile(
    r"duration|dauer|dur[ée]e|duraci[oó]n|duur|length|elapsed|down ?time"
    r"|^((lost|down|outage|stop) )?(minutes|mins|hours|hrs|seconds|days|minuten|stunden)( (lost|down))?$"
)
CLOCK = one_of("time( of day)?|(uhr)?zeit|clock|hhmm(ss)?|klo|aika|hora|heure|tijd|ora")

# In order of preference.
TAGS = [
    one_of("field|tag( (name|id|path|index))?|t tag index|var(iable)?( name)?|signal( name| id)?|metric( name)?"),
    one_of("sensor( name| id)?|entity id|point( name| id)?|param(eter)?( name)?|channel|series|item( id)?|node id"),
    one_of("name|key|messstelle|measurement|attribute|topic"),
]
VALUE = one_of("(var |tag |int |float |double |numeric |num |real |v )?(value|val)|state|reading|(mess)?wert|valeur")
LABELS = one_of("((fault|failure|anomaly|class|true) )?(label|truth)|(.* )?ground truth( .*)?")
MACHINE = one_of("(entity|machine|asset|equipment|device|turbine|pump|anlage|maschine|host|unit)( (id|name|num|no))?")
MACHINE_NUMBER = re.compile(r"entity$|(id|num|no)$")
COUNTER = one_of(
    "|#|(row|record|rec|line|sample|scan|seq(uence)?)( (id|no|nr|num|number|#))?|id|idx|index|no|nr|n|lfd nr"
    r"|unnamed \d+|level \d+|index level \d+|column \d+"
)
QUALITY = one_of("(opc |data )?(quality|qual|qc)( (code|flag))?|q|validity|valid|data integrity|qualität")
QUALITY_SUFFIX = one_of("quality|qual|qc|q|status( code)?|flag|valid|validity")
GOOD = re.compile(r"(good|ok|valid|gut|true)\b")
BAD = re.compile(r"bad|uncertain|invalid|error|fail|stale|questionable|suspect|comm|schlecht|false")
NO_READING = re.compile(rf"{BAD.pattern}|timeout|no (data|value)|shutdown|configure|offline|#")
_ANSWERS = ("false true", "off on", "no yes", "aus ein", "falsch wahr", "nein ja")
_POSITIONS = ("closed open", "stopped running", "stop run")  # either of these may be the fault


def _numbered(*pairs: str) -> dict[str, float]:
    return {word: float(position) for pair in pairs for position, word in enumerate(pair.split())}


SWITCH_WORDS = _numbered(*_ANSWERS, *_POSITIONS)
SWITCH_LETTERS = (("f", "t"), ("n", "y"))  # which mean that only where no other word stands beside them
YES_OR_NO = _numbered(*_ANSWERS, "0 1", "n y", "f t") | {"x": 1.0}
NO_TAG = re.compile(r"status|state|mode|unit|einheit|comment|remark|note|bemerkung|user|operator|shift|batch|source")
BLANKS = {"", "nan", "na", "n/a", "null", "none", "-", "--", "nat", "<na>"}
UNIT = re.compile(
    r"[\[(].*[\])]|.*[°%³²].*|\w{1,4}/\w{1,4}|deg\.? ?\w|[kmµ]?(bar|pa|w|wh|v|a|hz|g|m|l|s|va|var|nm)|barg|psi[ag]?"
    r"|rpm|ppm|ntu|[cfk]|ts|rn|smp|avg|tot|units?|utc|-"
)


def is_direction(name: str) -> bool:
    """Whether the name is a usual one for a compass direction."""
    words = r"(direction|richtung|\b(w?dir|winddir|heading|azimuth|yaw))"
    return bool(re.search(words + r"( (angle|position|deg|degrees|avg|mean|\d+m?))*$", plain(name)))
