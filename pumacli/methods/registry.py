"""Every method, by name. A method's module is imported only when it is used."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

from pumacli.core.errors import UsageError, closest

DEFAULT_METHOD = "auto"
PYOD_PREFIX = "pyod:"


@dataclass(frozen=True)
class Method:
    """`gpu_cells` is the rows times features from which a GPU is chosen, or None if the method never uses one.

    `logits` says that scores are trained as log-odds of a row's class, so calibration keeps their spacing.
    One that `has_views` judges a series against expected values, and takes `--watch` and `--context`.
    Those without are known to miss subtle faults there, and kinds of fault that were never flagged.
    """

    module: str
    summary: str
    needs_flags: bool = True
    logits: bool = False
    gpu_cells: float | None = None
    has_views: bool = False
    is_published: bool = True

    def load(self) -> Any:
        """Imports its module, which has `DEFAULTS`, `PAPER` (or None) and `fit(task, settings)`."""
        return import_module(f"pumacli.methods.{self.module}")


def _network(module: str, summary: str, **traits: bool) -> Method:
    return Method(module, summary, logits=True, gpu_cells=0, **traits)


_WIDE = 2e7  # below this, PUMA's steps are so small that a GPU is no quicker
GROUPS = {
    "try first": {
        "auto": Method(
            "auto.blend",
            "novelty, blended with what the flags teach (the default)",
            has_views=True,
            is_published=False,
        ),
        "novelty": Method(
            "novelty",
            "how unlike the past a window is; needs no flags",
            needs_flags=False,
            has_views=True,
            is_published=False,
        ),
        "puma": Method(
            "puma.training",
            "an autoencoder that learns from flagged bags (Perini et al. 2023)",
            gpu_cells=_WIDE,
            has_views=True,
        ),
        "graph-pu": _network(
            "graph_pu", "follows a neighbour graph, for tables with biased labels", has_views=True, is_published=False
        ),
    },
    "VAE-PU": {
        "vae-pu": _network("vae.plain", "generates the unlabelled positives (Na et al. 2020)", has_views=True),
        "vae-pu-occ": _network("vae.occ", "the same with a one-class step (Wawrzenczyk et al. 2023)", has_views=True),
    },
    "bag baseline": {
        "iae": Method("baselines.iae", "inexact autoencoder (Iwata et al. 2020)", gpu_cells=_WIDE),
        "rf": Method("baselines.rf", "random forest; rows take their bag's label"),
        "cif": Method("baselines.cif", "isolation forest, Platt-scaled on bags with reliable negatives"),
        "puif": Method("baselines.puif", "isolation forest, scaled by PU logistic regression (Jaskie et al. 2019)"),
        "pu-skc": Method("baselines.pu_skc", "set kernel under the unbiased PU risk (Bao et al. 2018); bags only"),
        "pumil": Method("baselines.pumil", "SVM on each bag's most positive row (Wu et al. 2014); bags only"),
        "lsdd": Method("baselines.lsdd", "density difference (Sugiyama et al. 2013); bags only"),
        "dsdd": Method("baselines.dsdd", "sign of the density difference (du Plessis et al. 2013); bags only"),
    },
    "row baseline": {
        "upu": _network("baselines.upu", "network, unbiased PU risk (du Plessis et al. 2015)"),
        "nnpu": _network("baselines.nnpu", "network, non-negative PU risk (Kiryo et al. 2017)"),
        "pubn": _network("baselines.pubn", "network that also learns from healthy marks (Hsieh et al. 2019)"),
        "pusb": Method("baselines.pusb", "kernel model; its top share is positive (Kato et al. 2019)", logits=True),
        "pan": _network("baselines.pan", "classifier against a discriminator (Hu et al. 2021)"),
        "genpu": _network("baselines.genpu", "learns from generated positives and negatives (Hou et al. 2018)"),
        "sar-em": Method(
            "baselines.sar_em", "logistic class and propensity models, by EM (Bekker et al. 2019)", logits=True
        ),
        "lbe": _network("baselines.lbe", "the same with small networks (Gong et al. 2021)"),
        "joint": Method("baselines.joint", "both logistic models in one search (Furmanczyk et al. 2021)", logits=True),
        "two-models": Method(
            "baselines.two_models", "both logistic models in turn (Furmanczyk et al. 2021)", logits=True
        ),
    },
    "ignores flags": {
        "iforest": Method("baselines.iforest", "isolation forest (Liu et al. 2008)", needs_flags=False),
        "ecod": Method("baselines.ecod", "tail frequencies of features (Li et al. 2022)", needs_flags=False),
    },
}
METHODS = {name: method for group in GROUPS.values() for name, method in group.items()}


def find_method(name: str) -> Method:
    if name.lower().startswith(PYOD_PREFIX):
        raise UsageError(
            f"{name} cannot be stored in a model file. Cross-validate it with `puad eval --method {name}`, "
            f"or use it inside --method vae-pu-occ with --occ {name}."
        )
    if name not in METHODS:
        raise UsageError(f'--method "{name}" is unknown.{closest(name, METHODS)} `puad methods` lists them all.')
    return METHODS[name]
