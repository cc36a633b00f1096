"""What a command took its input to mean, said back to the user."""

import dataclasses
from collections.abc import Sequence
from importlib import metadata

from exactfilter.data.calendar import Calendar
from exactfilter.data.panel import Panel
from exactfilter.data.samples import Data
from exactfilter.display.tables import plain, printable
from exactfilter.errors import shown

_NAMED = 8  # types or columns, in a line of text
_MODEL_LENGTH = 300


@dataclasses.dataclass(frozen=True)
class Understood:
    """The `model` in force, and the `data` if any were read."""

    model: object
    data: Data | Panel | None = None

    def text(self) -> str:
        """A few lines for a person."""
        model = self._model()
        if len(model) > _MODEL_LENGTH:  # a long base stands in the middle
            model = f"{model[: _MODEL_LENGTH // 2]} ... {model[-_MODEL_LENGTH // 2 :]}"
        lines = [] if self.data is None else _lines(self.data)
        return "\n".join(map(printable, [*lines, f"Model: {model}"]))

    def fields(self) -> dict[str, object]:
        """The same for a JSON document, in full, with the version."""
        fields: dict[str, object] = {"version": metadata.version("exactfilter"), "model": self._model()}
        if (data := self.data) is not None:
            fields["data"] = {
                **({"series": len(data)} if isinstance(data, Panel) else {}),
                "times": [plain(data.calendar.written(time)) for time in data.times],
                "time_scale": data.calendar.value,
                "types": list(map(str, data.labels)),
                "observations": data.observations,
                "left_out": data.left_out,
                "notes": data.notes,
            }
        return fields

    def _model(self) -> str:
        model = getattr(self.model, "model", self.model)  # within a known start
        takes_base = {"base", "prior"} & set(getattr(model, "_arguments", ()))
        mutates = getattr(model, "theta", None) != 0
        base = getattr(getattr(model, "prior", model), "base", None)
        if takes_base and mutates and base is not None and base.diffuse != 0:
            return f"{self.model}, with non-atomic base mass {plain(base.diffuse)}"
        return str(self.model)


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _named(names: Sequence[object]) -> str:
    return ", ".join(map(shown, names[:_NAMED])) + (", ..." if len(names) > _NAMED else "")


def _lines(data: Data | Panel) -> list[str]:
    first, last = (shown(data.calendar.written(data.times[end])).strip("'") for end in (0, -1))
    ends = first if first == last else f"{first} to {last}"
    scale = "" if data.calendar is Calendar.NUMBERS else f"; {data.calendar.value}"
    series = f"{len(data):,} series, " if isinstance(data, Panel) else ""
    read = (
        f"Read: {series}{_counted(len(data.times), 'time')} ({ends}{scale}), {_counted(len(data.labels), 'type')} "
        f"({_named(data.labels)}), {_counted(data.observations, 'observation')}"
    )
    left_out = f"left out {_named(data.left_out)}" if data.left_out else "none left out"
    return [read, f"Columns: {'; '.join([*data.notes, left_out])}"]
