"""Sizes and schedule, for VAE-PU with and without its one-class step."""

from dataclasses import dataclass

from pumacli.methods.settings import components_setting, setting


@dataclass(frozen=True)
class Settings:
    components: int = components_setting()
    hidden: tuple[int, ...] = setting((128, 128), "widths of the encoders and the decoder", least=1)
    class_code: int = setting(10, "size of h_y", least=1)
    observation_code: int = setting(2, "size of h_o", least=1)
    discriminator: int = setting(128, "width of the discriminator", least=1)
    classifier: tuple[int, ...] = setting((256, 128), "widths of g", least=1)
    learn_variance: bool = setting(True, "learn the decoder's variance, or hold it at 1")
    batch: int = setting(256, "rows in a batch", least=4)
    rate: float = setting(2e-3, "Adam's learning rate")
    classifier_rate: float = setting(1e-3, "the same for g")
    adversarial_weight: float = setting(1.0, "a_gen")
    label_weight: float = setting(1.0, "a_label")
    schedule: tuple[int, ...] = setting(
        (40, 60, 10, 10, 20, 10), "epochs: pretraining, generator without label loss, g, generator, both, g"
    )
    steps: int = setting(1500, "batches over the whole schedule, which then only sets proportions; 0 follows it")
    rows: int = setting(20_000, "the most rows trained on; 0 for all")
    soften: bool = setting(True, "take each feature's inverse hyperbolic sine, which shortens long tails")
    views: bool = setting(True, "on a series, learn from how far sensors are from their expected values")


@dataclass(frozen=True)
class OccSettings(Settings):
    classifier: tuple[int, ...] = setting((128, 64), "widths of g", least=1)
    steps: int = setting(500, "batches over the whole schedule, which then only sets proportions; 0 follows it")
    tries: int = setting(3, "VAEs to train; the g with the lowest final risk is kept", least=1)
    generate: bool = setting(True, "false leaves out the VAE, and fits the one-class model on the labelled rows")
    occ: str = setting("iforest", "the one-class model", choices=("ecod", "a3", "iforest", "ocsvm", "pyod:NAME"))
    occ_input: str = setting("code", "what the one-class model reads", choices=("code", "rows"))
    distances: bool = setting(True, "also try picking by the distance to the nearest generated rows")
    cycles: int = setting(16, "the most cycles of picking and training", least=1)
    patience: int = setting(0, "cycles with a worse held-out criterion after which training stops; 0 never stops")
    cycle_epochs: int = setting(0, "epochs of g in a cycle; 0 takes cycle_steps")
    cycle_steps: int = setting(25, "batches in a cycle", least=1)
    fresh_classifier: bool = setting(True, "start g anew, since it has learned to spot generated rows")
    jitter: float = setting(1.0, "noise on g's inputs, in standard deviations")
    repick: str = setting(
        "classifier",
        "who picks in later cycles: g, the one-class model on a retrained generator, or nobody",
        choices=("classifier", "generator", "never"),
    )
    neighbours: int = setting(0, "above 0, picks also follow a graph of so many neighbours, as in graph-pu")
    confident: float = setting(0.8, "share of the picks, and of the rest, trusted at first", least=0.01, below=1.001)


_AUTHORS: dict = {
    "components": 0,
    "hidden": (500, 500),
    "discriminator": 256,
    "classifier": (300, 300, 300, 300),
    "learn_variance": False,
    "batch": 1000,
    "rate": 3e-4,
    "classifier_rate": 1e-5,
    "label_weight": 10.0,
    "schedule": (100, 400, 100, 100, 100, 100),
    "steps": 0,
    "rows": 0,
    "soften": False,
    "views": False,
}
PAPER = Settings(**_AUTHORS)
OCC_PAPER = OccSettings(
    **_AUTHORS,
    tries=1,
    occ_input="rows",
    distances=False,
    cycles=100,
    patience=10,
    cycle_epochs=1,
    fresh_classifier=False,
    jitter=0.0,
    repick="never",
    confident=1.0,
)
