"""What a model says about itself, which can be read without torch."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from drtstudy.data.schema import InputSchema
from drtstudy.user_code import Sources

FORMAT = 4
DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
EXAMPLES_FILE = "examples.safetensors"  # all that gives training rows away
FEWEST_IN_A_MEAN = 3  # the mean of fewer rows gives them away too
BACKBONE_FOLDER = "backbone"
# What a request to a served model can ask for, and its parameters with their defaults.
OUTPUTS = ("embedding", "class", "probabilities", "details", "identity")
PARAMETERS: dict[str, Any] = {"output": "embedding", "top": 1, "far": 0.0}  # 0 is no rate given
USUAL_FAR = 0.05


@dataclass(frozen=True)
class Member:
    """Of an ensemble: all that is needed to fit its classifier or its head again."""

    method: str
    objective: str
    settings: dict[str, Any]
    facts: dict[str, float]  # of its training
    weight: float
    confidence: list[float]  # the weights of its cues
    columns: list[int]  # where its features begin and end among the ensemble's
    factor: float  # by which they are multiplied there

    def own_features(self, features: Any) -> Any:
        return features[:, self.columns[0] : self.columns[1]] / self.factor


@dataclass(frozen=True)
class Description:
    objective: str
    settings: dict[str, Any]  # of its trial
    seed: int
    shape: list[int]  # of a row of the study's data, any channels first
    channels_last: bool  # the order of that data's own values, and so of flat rows
    intake: InputSchema
    code: Sources  # of a plug-in network or classifier
    classes: list[str]
    dim: int
    distance: str
    rule: str
    k: int
    origin: dict[str, Any] = field(default_factory=dict)  # how an export was chosen and trained
    new_classes: list[str] = field(default_factory=list)  # those enrolled, and never trained on
    lacks: str = ""  # if it has no gallery: why, and what to do
    members: list[Member] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"intake": self.intake.to_json()}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        own = {name: stored[name] for name in cls.__dataclass_fields__}
        own["intake"] = InputSchema.from_json(stored["intake"])
        own["members"] = [Member(**member) for member in stored["members"]]
        return cls(**own)
