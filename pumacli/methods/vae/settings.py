"""Sizes and schedule, for VAE-PU with and without its one-class step."""

from dataclasses import dataclass

from pumacli.methods.settings import components_setting, setting


@dataclass(frozen=True)
class VaeSettings:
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
class OccSettings(VaeSettings):
    classifier: tuple[int, ...] = setting((128, 64), "widths of g", least=1)
    steps: int = setting(500, "batches over the whole schedule, which then only sets proportions; 0 follows it")
    occ: str = setting("iforest", "the one-class model", choices=("ecod", "a3", "iforest", "ocsvm", "pyod:NAME"))
    generate: bool = setting(True, "false leaves out the VAE, and fits the one-class model on the labelled rows")
    cycles: int = setting(16, "the most cycles of picking and training", least=1)
    repick: str = setting(
        "classifier",
        "who picks in later cycles: g (self-training), the retrained generator (the slides), or nobody (their code)",
        choices=("classifier", "generator", "never"),
    )
    tries: int = setting(3, "self-training: VAEs to train; the g with the lowest final risk is kept", least=1)
    cycle_steps: int = setting(25, "self-training: batches in a cycle", least=1)
    jitter: float = setting(1.0, "self-training: noise on g's inputs, in standard deviations")
    patience: int = setting(10, "otherwise: stop after so many cycles with a worse held-out criterion; 0 never")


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
DEFAULTS, OCC_DEFAULTS = VaeSettings(), OccSettings()
PAPER = VaeSettings(**_AUTHORS)
OCC_PAPER = OccSettings(**_AUTHORS, cycles=100, repick="never")
